#include "linux/perf_open.h"
#include "model/emitter.h"
#include "model/profile.h"
#include "present/warnings.h"
#include "present/weight.h"
#include "unit.h"

static struct perf_event_attr attr_on(const char *name, uint64_t pmu)
{
	struct event_spec spec;
	struct error error;

	assert_true(event_spec_parse(&spec, name, &error));

	struct perf_event_attr attr =
		perf_sampler_attr(&(struct perf_support){ .sees_kernel = true }, &spec, 999, 64);
	perf_choose_pmu(&attr, pmu);
	return attr;
}

TEST(hardware_events_go_to_the_pmu_of_each_kind_of_core)
{
	assert_int_equal(attr_on("instructions", 0).config, PERF_COUNT_HW_INSTRUCTIONS);
	assert_int_equal(attr_on("instructions", 10).config, 0xa00000001);
	assert_int_equal(attr_on("LLC-store-misses", 10).config, 0xa00010102);
	assert_int_equal(attr_on("LLC-store-misses", 10).type, PERF_TYPE_HW_CACHE);
	assert_int_equal(attr_on("r01c4:u", 0).type, PERF_TYPE_RAW);
	assert_int_equal(attr_on("r01c4:u", 10).type, 10);
	assert_int_equal(attr_on("r01c4:u", 10).config, 0x1c4);
	assert_true(attr_on("r01c4:u", 10).exclude_kernel);
}

static void sample_in(struct emitter *emitter, const char *name, uint64_t count)
{
	uint32_t image = emit_image(emitter, (struct image){ .kind = IMAGE_KERNEL });
	uint64_t function =
		emit_function(emitter, (struct function){ .image_id = image, .name = name });
	uint32_t location = emit_location(
		emitter, (struct location){ .image_id = image, .functions = { &function, 1 } });

	emit(emitter,
	     (struct event){ EVENT_SAMPLE, 1,
			     .sample = { .task = emit_task(emitter, (struct task){ .pid = 1 }),
					 .stack = emit_stack(emitter, 0, location),
					 .weight = count,
					 .repeats = count - 1 } });
}

static void assert_warnings(const struct profile *profile, size_t count, const char *words)
{
	struct snapshot *snapshot = snapshot_build(profile, &(struct query){ .cumulative = true });
	text_list warnings = warnings_of(snapshot);

	assert_int_equal(warnings.count, count);
	if (count)
		assert_non_null(strstr(warnings.items[0], words));
	text_list_free(&warnings);
	snapshot_free(snapshot);
}

TEST(each_way_to_mislead_has_its_warning)
{
	struct profile *profile = profile_create();
	struct emitter emitter = { .handle = profile_apply, .context = profile };

	emit_status(&emitter, 0,
		    (struct status){ SOURCE_SAMPLING, STATE_RUNNING, .flags = STATUS_TIMER });
	sample_in(&emitter, "vfs_read", 100);
	assert_warnings(profile, 1, "off by 10 points");
	sample_in(&emitter, "vfs_read", 800);
	assert_warnings(profile, 0, "");
	sample_in(&emitter, "_raw_spin_unlock_irqrestore", 100);
	assert_warnings(profile, 1, "10.0% may be blamed on the wrong kernel function");
	emit_loss(&emitter, 1, LOSS_SAMPLES, 1);
	assert_warnings(profile, 2, "lost samples");
	emit_loss(&emitter, 1, LOSS_THROTTLES, 1);
	assert_warnings(profile, 3, "the kernel throttled");

	/* What was counted in one unit never shows in another. */
	emit_status(&emitter, 0,
		    (struct status){ SOURCE_SAMPLING, STATE_RUNNING, .unit = UNIT_BYTES });
	assert_int_equal(profile->counts.total.weight, 0);
	assert_string_equal(weight_amount(UNIT_BYTES, 2621440).text, "2.5 MiB");
	emitter_free(&emitter);
	profile_destroy(profile);
}
