# Fills in a template with the program's own tables. It reads their source, and so needs no program
# that runs on the build machine.
#
#   awk -v version=VERSION -f fill.awk TABLE-SOURCE... TEMPLATE

# Takes the next string literal off `rest`, joined with any that follow it directly.
function take_text(    text) {
	match(rest, /"/)
	rest = substr(rest, RSTART)
	while (match(rest, /^[ \t]*"([^"\\]|\\.)*"/)) {
		text = text substr(rest, index(rest, "\"") + 1, RLENGTH - index(rest, "\"") - 1)
		rest = substr(rest, RLENGTH + 1)
	}
	return replace(replace(text, "\\\"", "\""), "\\\\", "\\")
}

function replace(text, old, new,    at, done) {
	while ((at = index(text, old))) {
		done = done substr(text, 1, at - 1) new
		text = substr(text, at + length(old))
	}
	return done text
}

# "LIVE | OPEN" becomes " top record open".
function subcommands_in(mask,    words, count, i, found) {
	count = split(mask, words, /[^A-Z_]+/)
	for (i = 1; i <= count; i++)
		found = found masks[words[i]]
	return found
}

function read_options(    fields) {
	for (rest = tables["option_entries"]; match(rest, /[{] */); ) {
		rest = substr(rest, RSTART + RLENGTH)
		split(rest, fields, /, */)
		options++
		if (rest !~ /^[.]help/) {
			letter[options] = letters[fields[1]]
			takers[options] = fields[2] == "UINT_MAX" ? all : subcommands_in(fields[2])
			name[options] = take_text()
			argument[options] = rest ~ /^, *NULL/ ? "" : take_text()
		}
		help[options] = take_text()
	}
}

# The first field of each entry.
function names_in(table,    found) {
	for (rest = tables[table]; match(rest, /[{] *"/); ) {
		rest = substr(rest, RSTART)
		found = found " " take_text()
	}
	return substr(found, 2)
}

function roff(text) {
	return "\\&" replace(replace(text, "\\", "\\e"), "-", "\\-")
}

function print_manual_options(    i, whose) {
	for (i = 1; i <= options; i++) {
		if (!name[i]) {
			print ".SS " roff(help[i])
			continue
		}
		print ".TP"
		print (letter[i] ? "\\fB\\-" letter[i] "\\fR, " : "") "\\fB" roff("--" name[i]) "\\fR" \
		      (argument[i] ? " \\fI" roff(argument[i]) "\\fR" : "")
		print roff(help[i])
		whose = replace(replace(substr(takers[i], 2), " ", ", "), "top", "live view")
		if (takers[i] != all)
			print "[" whose "]"
	}
}

function print_manual_keys(    i) {
	for (i = 1; i <= actions; i++) {
		rest = action_lines[i]
		if (rest ~ /^\tG/) {
			print ".SS " roff(take_text())
			continue
		}
		print ".TP\n\\fB" roff(take_text()) "\\fR"
		take_text()
		print roff(take_text())
	}
}

# A line for each way to write an option: the word, its argument, its subcommands and its help.
function print_option_lines(    i, tail) {
	for (i = 1; i <= options; i++) {
		tail = ":" argument[i] ":" takers[i] " :" replace(help[i], "'", "'\\''") "'"
		if (letter[i])
			print "\t\t'-" letter[i] tail
		if (name[i])
			print "\t\t'--" name[i] tail
	}
}

FILENAME !~ /[.]in$/ {
	if (/^#define [A-Z_]+ [(]1U << SUBCOMMAND_/) {
		masks[$2] = " " tolower($2)
		all = all masks[$2]
	} else if (/^#define [A-Z_]+ [(]/) {
		masks[$2] = subcommands_in(substr($0, index($0, "(")))
	} else if (/^\tOPTION_[A-Z_]+ = '.',/) {
		letters[$1] = substr($3, 2, 1)
	} else if (/^\t[GX][(]/) {
		action_lines[++actions] = $0
	} else if (match($0, /[a-z_]+\[\] = [{]$/)) {
		table = substr($0, RSTART, RLENGTH - length("[] = {"))
	} else if (/^[}];/) {
		table = ""
	} else if (table) {
		sub(/^[ \t]+/, "")
		tables[table] = tables[table] " " $0
	}
	next
}

FNR == 1 {
	all = all " doctor"
	read_options()
	words["@VERSION@"] = version
	words["@SUBCOMMANDS@"] = substr(all, length(" top ") + 1)
	words["@VIEWS@"] = names_in("views")
	words["@FORMATS@"] = tables["exporters"]
	gsub(/^ +|&|_exporter,?/, "", words["@FORMATS@"])
	gsub(/[ \t]+/, " ", words["@FORMATS@"])
	if (!options || !actions || !words["@VIEWS@"] || !words["@FORMATS@"]) {
		print "fill.awk: one of the tables was not found" >"/dev/stderr"
		exit 1
	}
}

$0 == "@MANUAL_OPTIONS@" { print_manual_options(); next }
$0 == "@MANUAL_KEYS@" { print_manual_keys(); next }
$0 == "@OPTION_LINES@" { print_option_lines(); next }

{
	for (word in words)
		$0 = replace($0, word, words[word])
	print
}
