libfunctop_a_SOURCES += \
	src/format/export/exporters.c src/format/export/exporters.h \
	src/format/export/json_fields.c src/format/export/json_fields.h \
	src/format/export/probe_fields.c src/format/export/probe_fields.h \
	src/format/export/report.c src/format/export/report.h \
	src/format/export/report_changes.c src/format/export/report_changes.h \
	src/format/export/report_csv.c \
	src/format/export/report_fields.c src/format/export/report_fields.h \
	src/format/export/report_firefox.c \
	src/format/export/report_folded.c \
	src/format/export/report_json.c \
	src/format/export/report_pprof.c \
	src/format/export/report_probes.c src/format/export/report_probes.h \
	src/format/export/report_slow.c src/format/export/report_slow.h \
	src/format/export/report_stacks.c src/format/export/report_stacks.h \
	src/format/export/report_svg.c \
	src/format/export/report_text.c \
	src/format/export/source_lines.c src/format/export/source_lines.h \
	src/format/export/tracks.c src/format/export/tracks.h \
	src/format/import/file_events.c src/format/import/file_events.h \
	src/format/import/ftrace_line.c src/format/import/ftrace_line.h \
	src/format/import/ftrace_text.c src/format/import/ftrace_text.h \
	src/format/import/import.c src/format/import/import.h \
	src/format/import/import_folded.c \
	src/format/import/import_ftrace.c \
	src/format/import/import_gauge.c src/format/import/import_gauge.h \
	src/format/import/import_perf_script.c \
	src/format/import/import_pprof.c \
	src/format/import/importers.c src/format/import/importers.h \
	src/format/import/kernel_map.c src/format/import/kernel_map.h \
	src/format/import/lines.c src/format/import/lines.h \
	src/format/import/log_prefix.c src/format/import/log_prefix.h \
	src/format/import/perf_data/import_perf_data.c \
	src/format/import/perf_data/perf_file.c src/format/import/perf_data/perf_file.h \
	src/format/import/perf_data/perf_header.c src/format/import/perf_data/perf_header.h \
	src/format/import/perf_data/perf_order.c src/format/import/perf_data/perf_order.h \
	src/format/import/perf_data/perf_replay.c src/format/import/perf_data/perf_replay.h \
	src/format/import/perf_data/perf_stack.c src/format/import/perf_data/perf_stack.h \
	src/format/import/perf_layout.c src/format/import/perf_layout.h \
	src/format/import/perf_line.c src/format/import/perf_line.h \
	src/format/import/pprof_file.c src/format/import/pprof_file.h \
	src/format/import/pprof_values.c src/format/import/pprof_values.h \
	src/format/import/proc_profile_file.c src/format/import/proc_profile_file.h \
	src/format/import/protobuf.h \
	src/format/import/text_calls.c src/format/import/text_calls.h \
	src/format/input.c src/format/input.h \
	src/format/input_decoder.c src/format/input_decoder.h \
	src/format/pprof_fields.h \
	src/format/recording/event_codec.c src/format/recording/event_codec.h \
	src/format/recording/recording.h \
	src/format/recording/recording_reader.c \
	src/format/recording/recording_writer.c \
	src/format/varint.h

src/format/export/report_svg.$(OBJEXT): src/format/export/report_svg.js
EXTRA_DIST += src/format/export/report_svg.js
