#include "scene_training/network/scene_net.h"

#include "pose/collisions.h"
#include "transport/rays.h"

#define TYPICAL_EV 60000
#define AIR_TYPICAL_PER_M 0.0226F /* air's attenuation at that energy */
#define AIR_PER_M 0.03F           /* and that of a tube's air kerma, which is softer */

typedef struct frame {
    float axes[3][3], centre_m[3];
} frame;

static double dot(const float a[3], const float b[3]) {
    return (double)a[0] * b[0] + (double)a[1] * b[1] + (double)a[2] * b[2];
}

/* A shield or a table lies across its thinnest axis. The tube and the detector show the patient
 * their near faces. */
static rfnn_plate plate_of(const rfnn_scene *scene, int solid, const frame *own,
                           const float beam_direction[3]) {
    rfnn_plate plate = {.solid = solid, .role = scene->solids[solid].role};
    const bool faces_beam = plate.role == RFNN_SOLID_TUBE || plate.role == RFNN_SOLID_DETECTOR;
    double best = 0;
    for (int axis = 0; axis < 3; axis++) {
        const double along = faces_beam ? fabs(dot(own->axes[axis], beam_direction)) : 1;
        const double fitness = along / rfnn_vector_length(own->axes[axis]);
        plate.normal = fitness > best ? axis : plate.normal;
        best = fmax(best, fitness);
    }
    if (faces_beam)
        plate.side = dot(own->axes[plate.normal], own->centre_m) > 0 ? -1 : 1;
    return plate;
}

static float attenuation_per_m(const rfnn_material *material) {
    return material->attenuation[TYPICAL_EV / RFNN_ENERGY_STEP_EV].v[0];
}

static rfnn_body body_of(const rfnn_world_volume *world, int solid, const frame *own) {
    const rfnn_scene *scene = world->scene;
    const rfnn_flat_world earlier = {.solids = world->flat.solids, .count = solid};
    const float *at_m = own->centre_m;
    const int displaced = rfnn_solid_at(&earlier, (double[]){at_m[0], at_m[1], at_m[2]});
    return (rfnn_body){
        .solid = solid,
        .shape = scene->solids[solid].mesh->shape,
        .is_patient = scene->solids[solid].role == RFNN_SOLID_PATIENT,
        .attenuation_per_m =
            attenuation_per_m(scene->solids[solid].material) -
            attenuation_per_m(displaced < 0 ? scene->world : scene->solids[displaced].material)};
}

static bool refuse_count(const rfnn_scene *scene, int most, const char *kind, rfnn_error *error) {
    return RFNN_FAIL(error, RFNN_ERROR_UNSUPPORTED,
                     "%s: a scene model traces at most %d %s: join some, or simulate a dataset and "
                     "train on that",
                     scene->name, most, kind);
}

bool rfnn_cast_choose(const rfnn_world_volume *world, const float *layout, rfnn_cast *cast,
                      rfnn_error *error) {
    const rfnn_scene *scene = world->scene;
    const frame *beam = (const frame *)layout, *frames = beam + 1;
    const float times_air = roundf(attenuation_per_m(scene->world) / AIR_TYPICAL_PER_M);
    *cast = (rfnn_cast){.world_attenuation_per_m = times_air * AIR_PER_M};
    for (int i = 0; i < scene->count; i++) {
        const rfnn_solid *solid = &scene->solids[i];
        const rfnn_solid_role role = solid->role;
        if (!world->solids[i].is_present || solid->is_hollow ||
            rfnn_solid_is_room(&world->solids[i], world->source_m))
            continue;
        const bool is_outermost = solid->parent < 0 || scene->solids[solid->parent].role != role;
        const bool is_opaque =
            role == RFNN_SOLID_SHIELD || role == RFNN_SOLID_TUBE || role == RFNN_SOLID_DETECTOR;
        const bool is_plate = (is_opaque || role == RFNN_SOLID_TABLE) && is_outermost;
        if (is_plate && cast->plate_count == RFNN_MAX_PLATES)
            return refuse_count(scene, RFNN_MAX_PLATES, "shields, tables, tubes and detectors",
                                error);
        if (!is_opaque && cast->body_count == RFNN_MAX_BODIES)
            return refuse_count(scene, RFNN_MAX_BODIES, "solids that the beam may pass through",
                                error);
        if (is_plate)
            cast->plates[cast->plate_count++] = plate_of(scene, i, &frames[i], beam->axes[2]);
        if (!is_opaque)
            cast->bodies[cast->body_count++] = body_of(world, i, &frames[i]);
    }
    return true;
}
