#include "cli/idle_options.h"

#include "cli/cli.h"
#include "format/export/report.h"

static bool measures(const struct options *options, const char *event)
{
	return !strcmp(options->engine.session.event ?: "", event);
}

static bool measures_waits(const struct options *options)
{
	return measures(options, "off-cpu") || measures(options, "wall");
}

/* The option that the view lacks, or NULL. */
static const char *lacked_by(const struct report_view *view, const struct options *options)
{
	if (view->view == VIEW_WAKERS)
		return measures_waits(options) ? NULL : "--off-cpu or --wall";
	if (view->view == VIEW_FUNCTIONS || view->view == VIEW_EVENTS)
		return options_ask_for(options, SETTING_BIT(SETTING_FUNCTIONS)) ? NULL
										: "--functions";
	if (view->source == SOURCE_TRACING)
		return options_ask_for(options,
				       SETTING_BIT(SETTING_ROOTS) | SETTING_BIT(SETTING_USER_ROOT))
			       ? NULL
			       : "--graph FUNCTION";
	return view->source == SOURCE_PROBES &&
			       !options_ask_for(options, SETTING_BIT(SETTING_PROBE))
		       ? "--probe FUNCTION"
		       : NULL;
}

void idle_options_tell(const struct options *options)
{
	const struct session_config *session = &options->engine.session;
	const char *lacked =
		options->view ? lacked_by(report_view_named(options->view), options) : NULL;

	if (lacked)
		cli_say("--view %s has nothing to show without %s", options->view, lacked);
	if (options->engine.query.zoom.hide_idle && !measures_waits(options))
		cli_say("--hide-idle has no effect without --off-cpu or --wall");
	if (session->rate && session->rate != DEFAULT_RATE &&
	    (measures(options, "off-cpu") || measures(options, "alloc") ||
	     measures(options, "leaks")))
		cli_say("-F has no effect with --%s, which counts and takes no samples",
			session->event);
}
