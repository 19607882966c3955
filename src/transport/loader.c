#include "transport/loader.h"

#include "transport/source.h"

#define TYPICAL_EV 50000
/* A solid in the patient is a hollow below this share of the patient's attenuation. */
#define HOLLOW_RATIO 0.9F

static bool share_materials(rfnn_loader *l, const rfnn_scene *scene, rfnn_problem *problem,
                            rfnn_error *error) {
    const rfnn_material *distinct[RFNN_SCENE_MAX_SOLIDS + 1] = {scene->world};
    int count = 1;
    for (int shields = 0; shields < 2; shields++) {
        problem->first_shield = count;
        for (int i = 0; i < scene->count; i++) {
            const rfnn_material *material = scene->solids[i].material;
            if (rfnn_material_is_heavy(material) != shields)
                continue;
            int found = 0;
            while (found < count && !rfnn_materials_equal(distinct[found], material))
                found++;
            if (found == count)
                distinct[count++] = material;
            l->shared[i].material = found;
        }
    }
    rfnn_material *materials = RFNN_NEW(l->arena, rfnn_material, count);
    if (!materials)
        return RFNN_FAIL_MEMORY(error);
    for (int i = 0; i < count; i++)
        materials[i] = *distinct[i];
    problem->materials =
        rfnn_engine_share(l->engine, materials, count * sizeof *materials, l->arena);
    return true;
}

static void share_mesh(rfnn_loader *l, const rfnn_scene *scene, int solid) {
    const rfnn_mesh *mesh = scene->solids[solid].mesh;
    int first = 0;
    while (scene->solids[first].mesh != mesh)
        first++;
    if (first == solid) {
        l->shared[first].nodes = rfnn_engine_share(
            l->engine, mesh->nodes, mesh->node_count * sizeof *mesh->nodes, l->arena);
        l->shared[first].leaves = rfnn_engine_share(
            l->engine, mesh->leaves, mesh->leaf_count * sizeof *mesh->leaves, l->arena);
    }
    l->shared[solid].nodes = l->shared[first].nodes;
    l->shared[solid].leaves = l->shared[first].leaves;
}

bool rfnn_loader_begin(rfnn_loader *l, const rfnn_scene *scene, size_t exposures, size_t bins,
                       uint64_t seed, rfnn_problem *problem, rfnn_error *error) {
    problem->seed[0] = (unsigned)seed;
    problem->seed[1] = (unsigned)(seed >> 32);
    for (int i = 0; i < scene->count; i++) {
        share_mesh(l, scene, i);
        problem->has_meshes |= scene->solids[i].mesh->shape == RFNN_SHAPE_MESH;
    }
    l->exposures = RFNN_NEW(l->arena, rfnn_flat_exposure, exposures);
    l->solids = RFNN_NEW(l->arena, rfnn_flat_solid, exposures * scene->count);
    l->spectra = RFNN_NEW(l->arena, rfnn_row, bins);
    return ((l->exposures && l->solids && l->spectra) || RFNN_FAIL_MEMORY(error)) &&
           share_materials(l, scene, problem, error);
}

static bool boxes_overlap(const rfnn_flat_solid *a, const rfnn_flat_solid *b) {
    for (int axis = 0; axis < 3; axis++)
        if (a->low_m[axis] >= b->high_m[axis] || b->low_m[axis] >= a->high_m[axis])
            return false;
    return true;
}

static float typical_attenuation_per_m(const rfnn_material *material) {
    return material->attenuation[TYPICAL_EV / RFNN_ENERGY_STEP_EV].v[0];
}

/* A patient has no bulk if that would take a mesh, or too many parts. */
static rfnn_flat_bulk find_bulk(const rfnn_scene *scene, const rfnn_flat_solid *solids) {
    const int patient = scene->patient;
    rfnn_flat_bulk bulk = {0};
    for (int i = patient; i >= 0 && i < scene->count; i++) {
        const float ratio = typical_attenuation_per_m(scene->solids[i].material) /
                            typical_attenuation_per_m(scene->solids[patient].material);
        /* The box of a patient that is taken away is a point, and overlaps not even itself. */
        if (!boxes_overlap(&solids[i], &solids[patient]) || (i > patient && ratio >= HOLLOW_RATIO))
            continue;
        if (solids[i].shape == RFNN_SHAPE_MESH || bulk.count == RFNN_BULK_PARTS)
            return (rfnn_flat_bulk){0};
        bulk.solids[bulk.count] = i;
        bulk.shares[bulk.count++] = i == patient ? 1 : ratio - 1;
    }
    return bulk;
}

static int find_thinnest(const rfnn_scene *scene, const rfnn_flat_solid *solids) {
    int thinnest = 0;
    float least_per_m = typical_attenuation_per_m(scene->world);
    for (int i = 0; i < scene->count; i++) {
        const float per_m = typical_attenuation_per_m(scene->solids[i].material);
        thinnest = per_m < least_per_m ? solids[i].material : thinnest;
        least_per_m = RFNN_MIN(per_m, least_per_m);
    }
    return thinnest;
}

bool rfnn_loader_add(rfnn_loader *l, const rfnn_beam *beam, const rfnn_world_volume *world,
                     float margin_m, rfnn_arena *scratch, rfnn_error *error) {
    rfnn_flat_solid *solids = l->solids + l->count * world->flat.count;
    for (int i = 0; i < world->flat.count; i++) {
        solids[i] = world->flat.solids[i];
        solids[i].material = l->shared[i].material;
        solids[i].nodes = l->shared[i].nodes;
        solids[i].leaves = l->shared[i].leaves;
    }
    rfnn_flat_exposure *exposure = &l->exposures[l->count++];
    *exposure = (rfnn_flat_exposure){.source = rfnn_source_of(beam),
                                     .world = world->flat,
                                     .bulk = find_bulk(world->scene, solids),
                                     .thinnest = find_thinnest(world->scene, solids)};
    for (int axis = 0; axis < 3; axis++) {
        exposure->world.low_m[axis] -= margin_m;
        exposure->world.high_m[axis] += margin_m;
    }
    rfnn_row *table = l->spectra + l->rows;
    l->rows += (size_t)beam->spectrum.bins;
    return rfnn_source_tabulate(&beam->spectrum, l->energy_bias, table, scratch, error);
}

void rfnn_loader_end(rfnn_loader *l, rfnn_problem *problem) {
    const size_t each = (size_t)l->exposures->world.count;
    const rfnn_flat_solid *solids =
        rfnn_engine_share(l->engine, l->solids, l->count * each * sizeof *solids, l->arena);
    const rfnn_row *spectra =
        rfnn_engine_share(l->engine, l->spectra, l->rows * sizeof *spectra, l->arena);
    for (size_t i = 0; i < l->count; i++) {
        l->exposures[i].world.solids = solids + i * each;
        l->exposures[i].source.spectrum = spectra;
        spectra += l->exposures[i].source.bins;
    }
    problem->exposures =
        rfnn_engine_share(l->engine, l->exposures, l->count * sizeof *l->exposures, l->arena);
}
