#include "support/support.h"
#include "support/synthetic.h"
#include "support/tensors.h"

#include "data/filter.h"
#include "train/config/config.h"
#include "train/input/augment.h"

#include <math.h>

enum { EDGE = 12, VOXELS = EDGE * EDGE * EDGE, BINS = 4 };

static rfnn_error error;
static rfnn_sample source;
static rfnn_train_config config;
static rfnn_augmenter *augmenter;
static float flux_kept[8 * VOXELS], spectrum_kept[8 * VOXELS];

static int set_up(void **state) {
    (void)state;
    rfnn_dataset *dataset;
    const char *path = scratch_path("fields");
    assert_ok(synthetic_dataset_write(path, &(synthetic_options){1, EDGE, BINS, .geometry = true},
                                      &error));
    assert_ok(rfnn_dataset_open(path, &dataset, &error));
    dataset->keeps_channels = true;
    assert_ok(rfnn_sample_allocate(dataset, test_arena(), &source, &error));
    assert_ok(rfnn_sample_load(dataset, 0, &source, &error));
    rfnn_dataset_close(dataset);
    return 0;
}

static void configure(const char *augmentations) {
    const char *yaml = rfnn_arena_format(test_arena(), "augmentations: {%s}", augmentations);
    assert_ok(rfnn_train_config_load(scratch_text("run.yaml", yaml), NULL, test_arena(), &config,
                                     &error));
    augmenter = rfnn_augmenter_new(&config.augment, &source.grid, BINS, test_arena());
}

static const rfnn_sample *augment_field(const rfnn_sample *field, int epoch, uint64_t seed) {
    return rfnn_augment(augmenter, field, 0, (rfnn_augment_seed){epoch, seed}, flux_kept,
                        spectrum_kept);
}

static const rfnn_sample *augment(int epoch, uint64_t seed) {
    return augment_field(&source, epoch, seed);
}

static double sum_of(const float *values, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += values[i];
    return sum;
}

/* The values are those of torch.nn.functional.interpolate and avg_pool1d. */
static void regridding_interpolates_between_centres_and_averages_over_boxes(void **state) {
    (void)state;
    for (int axis = 0; axis < 3; axis++) {
        int from[3] = {1, 1, 1}, to[3] = {1, 1, 1};
        float out[6];
        from[axis] = 4, to[axis] = 6;
        rfnn_regrid(from, to, 1, (float[6]){0, 6, 12, 0}, out);
        assert_near(largest_difference(out, (float[]){0, 3, 7, 11, 6, 0}, 6), 0, 1e-5);
        to[axis] = 2;
        rfnn_regrid(from, to, 1, (float[]){0, 6, 12, 0}, out);
        assert_true(out[0] == 3 && out[1] == 6);
        to[axis] = 3; /* the first holds all of one voxel and a third of the next */
        rfnn_regrid(from, to, 1, (float[]){4, 8, 12, 0}, out);
        assert_near(largest_difference(out, (float[]){5, 10, 3}, 3), 0, 1e-5);
    }
}

/* A 3^3 Gaussian with zeros outside, written out. */
static double blurred(const float *values, size_t stride, int voxel, double sigma) {
    double sum = 0, total = 0;
    for (int tap = 0; tap < 27; tap++) {
        const int dx = tap % 3 - 1, dy = tap / 3 % 3 - 1, dz = tap / 9 - 1;
        const int x = voxel % EDGE + dx, y = voxel / EDGE % EDGE + dy, z = voxel / EDGE / EDGE + dz;
        const double share = exp(-(dx * dx + dy * dy + dz * dz) / (2 * sigma * sigma));
        total += share;
        if (x >= 0 && y >= 0 && z >= 0 && x < EDGE && y < EDGE && z < EDGE)
            sum += share * values[((z * EDGE + y) * EDGE + x) * stride];
    }
    return sum / total;
}

static void another_resolution_keeps_the_photons_the_box_and_the_geometry(void **state) {
    (void)state;
    const char *with_channels[] = {"", "mc_floor_cut: 1e-30"};
    for (int i = 0; i < 2; i++) {
        configure(rfnn_arena_format(test_arena(),
                                    "multi_resolution: {enabled: true, scales: [0.5, 0.75, 2]}, %s",
                                    with_channels[i]));
        unsigned long edges_seen = 0;
        for (uint64_t seed = 0; seed < 12; seed++) {
            const rfnn_sample *field = augment(0, seed);
            const int edge = field->grid.counts[2];
            edges_seen |= 1UL << edge;
            assert_near(field->grid.voxel_m[2] * (float)edge, 1, 1e-6);
            double before = 0, after = 0; /* the mean flux in one energy bin */
            for (size_t v = 0; v < VOXELS; v++)
                before += source.flux[v] * source.spectrum[v * BINS + 1] / VOXELS;
            for (size_t v = 0; v < field->voxels; v++)
                after += field->flux[v] * field->spectrum[v * BINS + 1] / (double)field->voxels;
            assert_near(after / before, 1, 1e-5);
            const size_t centre = ((size_t)edge * edge + edge + 1) * (edge / 2);
            assert_true(flux_kept[centre] == 0 && flux_kept[0] == 1);
        }
        assert_true(edges_seen == (1UL << 6 | 1UL << 9 | 1UL << 24));
    }
}

static void the_floor_is_cut_by_share_or_by_error_in_each_channel(void **state) {
    (void)state;
    const rfnn_sample_channel *scatter = &source.channels[0], *direct = &source.channels[1];
    for (int by_error = 0; by_error < 2; by_error++) {
        configure(by_error ? "mc_floor_cut: {use_error: true}"
                           : "mc_floor_cut: {scatter: 0.05, direct: 0.4}");
        const rfnn_sample *field = augment(1000, 1);
        for (size_t v = 0; v < VOXELS; v++) {
            const bool has_scatter =
                by_error ? scatter->error[v] < 0.5
                         : scatter->flux[v] >= 0.05 * rfnn_highest(scatter->flux, VOXELS);
            const bool has_direct =
                by_error ? direct->error[v] < 0.5
                         : direct->flux[v] >= 0.4 * rfnn_highest(direct->flux, VOXELS);
            assert_true(field->flux[v] ==
                        (has_scatter ? scatter->flux[v] : 0) + (has_direct ? direct->flux[v] : 0));
            assert_true(flux_kept[v] == (source.density[v] == 0));
            if (has_scatter && !has_direct)
                assert_near(field->spectrum[v * BINS + 1], scatter->spectrum[v * BINS + 1], 1e-6);
            if (field->flux[v] == 0)
                assert_true(spectrum_kept[v] == 0);
        }
        assert_true(sum_of(field->flux, VOXELS) < sum_of(source.flux, VOXELS));
    }
}

static int region_at(size_t v, float beam_rel, float scatter_lo) {
    if (source.direct_flux[v] >= beam_rel * rfnn_highest(source.direct_flux, VOXELS))
        return RFNN_REGION_BEAM;
    return source.flux[v] >= scatter_lo * rfnn_highest(source.flux, VOXELS) ? RFNN_REGION_SCATTER
                                                                            : RFNN_REGION_FLOOR;
}

static void the_floor_mask_leaves_the_values_alone(void **state) {
    (void)state;
    configure("mc_floor_cut: {mask: true, beam_rel: 0.01, scatter_lo: 0.1}");
    const rfnn_sample *field = augment(0, 1);
    assert_memory_equal(field->flux, source.flux, sizeof(float) * VOXELS);
    for (size_t v = 0; v < VOXELS; v++) {
        const bool kept = source.density[v] == 0 && region_at(v, 0.01F, 0.1F) != RFNN_REGION_FLOOR;
        assert_true(flux_kept[v] == kept && spectrum_kept[v] == kept);
    }
    assert_in_range(sum_of(flux_kept, VOXELS), 10, VOXELS / 2);
}

static void noise_keeps_the_total_and_three_fields_in_four_are_smoothed(void **state) {
    (void)state;
    configure("enabled: true");
    rfnn_sample joined = source; /* one channel, so that one strength explains the result */
    joined.channels[0] = (rfnn_sample_channel){
        .flux = source.flux, .error = source.error, .spectrum = source.spectrum};
    joined.channel_count = 1;
    joined.fluence = source.flux;
    int peak = 0, smoothed = 0;
    for (int v = 0; v < VOXELS; v++)
        peak = source.flux[v] > source.flux[peak] ? v : peak;
    for (uint64_t seed = 0; seed < 60; seed++) {
        const rfnn_sample *field = augment_field(&joined, 0, seed);
        assert_near(field->fluence[peak] / field->flux[peak], 1, 1e-6);
        if (fabs(sum_of(field->flux, VOXELS) / sum_of(source.flux, VOXELS) - 1) < 1e-6) {
            double squares = 0;
            for (size_t v = 0; v < VOXELS; v++)
                squares += source.flux[v] > 0 ? pow(field->flux[v] / source.flux[v] - 1, 2) : 0;
            assert_near(sqrt(squares / VOXELS), 0.0105, 0.002);
            continue;
        }
        smoothed++;
        const double lowest = blurred(source.flux, 1, peak, 0.75);
        assert_true(field->flux[peak] > 0.96 * lowest &&
                    field->flux[peak] < 1.04 * source.flux[peak]);
    }
    assert_in_range(smoothed, 36, 54);
    assert_memory_equal(augment(1, 1)->flux, source.flux, sizeof(float) * VOXELS);
}

static void spectra_are_smoothed_without_masked_neighbours(void **state) {
    (void)state;
    configure("smooth_spectra: true");
    static float open[VOXELS * BINS];
    for (size_t i = 0; i < RFNN_COUNT(open); i++)
        open[i] = source.density[i / BINS] > 0 ? 0 : source.spectrum[i];
    int smoothed = 0;
    for (uint64_t seed = 0; seed < 60; seed++) {
        const rfnn_sample *field = augment(1000, seed);
        if (field->spectrum == source.spectrum || smoothed++)
            continue;
        for (int v = 0; v < VOXELS; v++) {
            double sum = 0;
            for (int bin = 0; bin < BINS; bin++)
                sum += blurred(open + bin, BINS, v, 1);
            assert_near(field->spectrum[v * BINS + 1],
                        sum > 0 ? blurred(open + 1, BINS, v, 1) / sum : 0, 1e-6);
        }
    }
    assert_in_range(smoothed, 36, 54);
}

static void the_error_sampler_drops_fewer_as_training_goes_on(void **state) {
    (void)state;
    configure("importance_sampling: {enabled: true, end_epoch: 4, max_drop_chance: 0.8, "
              "max_drop_chance_end: 0.2, keep_flux_threshold: 0.5}");
    static float errors[VOXELS], flux[VOXELS];
    for (size_t v = 0; v < VOXELS; v++) {
        errors[v] = (float[]){3, 3.6F, 5, 5}[v % 4]; /* scaled, 0, 0.3, 1 and 1 */
        flux[v] = v % 4 == 3 ? 1 : 0.4F;
    }
    const rfnn_sample field = {source.grid,    VOXELS, BINS, flux, .spectrum = source.spectrum,
                               .error = errors};
    const double expected[][4] = {
        {0, 0.3, 0.8, 0}, {0, 0.3, 0.5, 0}, {0, 0.2, 0.2, 0}, {0, 0, 0, 0}};
    for (int i = 0; i < 4; i++) {
        double dropped[4] = {0};
        for (uint64_t seed = 0; seed < 16; seed++) {
            augment_field(&field, 2 * i, seed);
            for (size_t v = 0; v < VOXELS; v++)
                dropped[v % 4] += (1 - flux_kept[v]) / (4.0 * VOXELS);
        }
        for (int kind = 0; kind < 4; kind++)
            assert_near(dropped[kind], expected[i][kind], expected[i][kind] ? 0.02 : 0);
    }
}

typedef struct tally {
    double present[RFNN_REGION_COUNT], kept[RFNN_REGION_COUNT];
} tally;

static tally count_regions(const rfnn_sample *field, float floor_value) {
    tally t = {0};
    for (size_t v = 0; v < VOXELS; v++) {
        const int region = region_at(v, 0.1F, 0.002F);
        t.present[region] += source.density[v] == 0;
        t.kept[region] += flux_kept[v];
        const bool zeroed = flux_kept[v] && region == RFNN_REGION_FLOOR && floor_value;
        assert_true(field->flux[v] == (zeroed ? floor_value : source.flux[v]));
        assert_true(spectrum_kept[v] == (flux_kept[v] && !zeroed));
    }
    return t;
}

#define SAMPLER                                                                                    \
    "importance_sampling: {enabled: true, beam_rel: 0.1, scatter_lo: 0.002, end_epoch: 10, "

static void the_region_samplers_keep_exact_numbers(void **state) {
    (void)state;
    configure(SAMPLER "method: roi, beam_keep_ratio: 0.5, scatter_ratio: 3, floor_ratio: 2, "
                      "scatter_ratio_end: 1e4, schedule_switch: 0.6}");
    tally t = count_regions(augment(5, 1), 1e-8F);
    const double beam = rint(0.5 * t.present[RFNN_REGION_BEAM]);
    assert_true(beam > 3 && t.kept[0] == beam && t.kept[1] == 3 * beam && t.kept[2] == 2 * beam);
    const float *first = rfnn_arena_copy(test_arena(), flux_kept, VOXELS, sizeof(float));
    augment(5, 2);
    assert_true(largest_difference(first, flux_kept, VOXELS) == 1);
    t = count_regions(augment(6, 1), 1e-8F);
    assert_true(t.kept[RFNN_REGION_SCATTER] == t.present[RFNN_REGION_SCATTER]);
    t = count_regions(augment(11, 1), 0);
    assert_memory_equal(t.kept, t.present, sizeof t.kept);

    configure(SAMPLER "method: roi, floor_as_zero: false}");
    t = count_regions(augment(0, 1), 0);
    assert_true(t.kept[RFNN_REGION_FLOOR] == t.present[RFNN_REGION_BEAM]);

    /* Its floor voxels come back even where the floor cut has masked them. */
    configure(SAMPLER "method: roi_full, floor_keep_ratio: 0.25, floor_value: 1e-9}, mc_floor_cut: "
                      "{mask: true, beam_rel: 0.1, scatter_lo: 0.002}");
    t = count_regions(augment(0, 1), 1e-9F);
    assert_true(t.kept[0] == t.present[0] && t.kept[1] == t.present[1] &&
                t.kept[2] == rint(0.25 * t.present[2]));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(regridding_interpolates_between_centres_and_averages_over_boxes),
        cmocka_unit_test(another_resolution_keeps_the_photons_the_box_and_the_geometry),
        cmocka_unit_test(the_floor_is_cut_by_share_or_by_error_in_each_channel),
        cmocka_unit_test(the_floor_mask_leaves_the_values_alone),
        cmocka_unit_test(noise_keeps_the_total_and_three_fields_in_four_are_smoothed),
        cmocka_unit_test(spectra_are_smoothed_without_masked_neighbours),
        cmocka_unit_test(the_error_sampler_drops_fewer_as_training_goes_on),
        cmocka_unit_test(the_region_samplers_keep_exact_numbers),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
