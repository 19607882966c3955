#include "scene/scene.h"

#include "config/document.h"
#include "rfnn/internal/front_ends.h"
#include "scene/import/mesh_file.h"

#include <strings.h>

#define REFUSE(...) RFNN_FAIL(error, RFNN_ERROR_FORMAT, __VA_ARGS__)
#define BUILT_IN "lab, torso, supine or room"

/* The files of scenes/, which the build embeds. */
static const struct built_in {
    const char *name;
    const uint8_t *text;
    size_t size;
    uint64_t fingerprint; /* fixed, since stored datasets go on from these scenes */
} built_in[] = {
#include "built_in_scenes.h"
};

static const struct built_in *find_built_in(const char *name) {
    for (size_t i = 0; i < RFNN_COUNT(built_in); i++)
        if (!strcmp(name, built_in[i].name))
            return &built_in[i];
    return NULL;
}

bool rfnn_scene_is_built_in(const char *name) {
    return find_built_in(name) != NULL;
}

static const char *find_suffix(const char *path) {
    const char *dot = strrchr(path + rfnn_path_folder_length(path), '.');
    return dot ? dot : path + strlen(path);
}

static bool is_yaml(const char *path) {
    return !strcasecmp(find_suffix(path), ".yaml") || !strcasecmp(find_suffix(path), ".yml");
}

bool rfnn_scene_write(const char *name, const char *path, rfnn_error *error) {
    const struct built_in *own = find_built_in(name);
    if (!own)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "%s: no such scene is built in: give " BUILT_IN, name);
    if (!is_yaml(path))
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "%s: give a name that ends in .yaml", path);
    if (rfnn_file_exists(path))
        return RFNN_FAIL(error, RFNN_ERROR_IO,
                         "%s: the file exists: give another name, or remove it", path);
    rfnn_writer writer;
    if (!rfnn_writer_open(path, &writer, error))
        return false;
    rfnn_writer_write(&writer, own->text, own->size);
    return rfnn_writer_commit(&writer, error);
}

bool rfnn_config_read(const char *path, char **json, rfnn_error *error) {
    const struct built_in *own = find_built_in(path);
    json_t *tree;
    if (!(own ? rfnn_document_parse_yaml((rfnn_bytes){own->text, own->size}, &tree, error)
              : (is_yaml(path) ? rfnn_document_load_yaml : rfnn_document_load_json)(path, &tree,
                                                                                    error)))
        return false;
    char *text = json_dumps(tree, JSON_ENCODE_ANY);
    json_decref(tree);
    if (text)
        *json = text;
    return text || RFNN_FAIL_MEMORY(error);
}

const char *rfnn_path_beside(const char *file, const char *name, rfnn_arena *arena) {
    const size_t folder = rfnn_path_is_absolute(name) ? 0 : rfnn_path_folder_length(file);
    return rfnn_arena_format(arena, "%.*s%s", (int)folder, file, name);
}

static bool give_meshes(rfnn_scene *scene, const rfnn_mesh_file *file, rfnn_mesh *meshes,
                        rfnn_error *error) {
    for (int i = 0; i < scene->count; i++) {
        meshes[i].name = scene->solids[i].name;
        scene->solids[i].mesh = &meshes[i];
    }
    return rfnn_mesh_file_share(file, &scene->arena, meshes, (size_t)scene->count, error);
}

static bool load_described_mesh(rfnn_scene *scene, size_t stem, json_t **tree, rfnn_error *error) {
    rfnn_arena *arena = &scene->arena;
    const char *path = rfnn_arena_format(arena, "%.*s.desc", (int)stem, scene->name);
    rfnn_mesh *meshes = RFNN_NEW(arena, rfnn_mesh, RFNN_SCENE_MAX_SOLIDS);
    rfnn_arena *file_arena = rfnn_arena_nest(arena);
    rfnn_mesh_file file;
    if (!path || !meshes || !file_arena)
        return RFNN_FAIL_MEMORY(error);
    if (!rfnn_mesh_file_read(scene->name, file_arena, &file, error))
        return false;
    if (!rfnn_file_exists(path))
        return RFNN_FAIL(error, RFNN_ERROR_IO,
                         "%s: there is no such file to name the materials: write one like "
                         "{\"%s\": {\"MaterialName\": \"G4_WATER\", \"Patient\": true}}",
                         path, rfnn_mesh_part_name(file.parts));
    if (!rfnn_document_load_json(path, tree, error))
        return false;
    if (!rfnn_document_keep(*tree, arena, error) ||
        !rfnn_desc_read(*tree, false, arena, scene, error) ||
        !give_meshes(scene, &file, meshes, error))
        return RFNN_FAIL_IN(error, "%s", path);
    rfnn_arena_release(file_arena);
    for (int i = 0; i < scene->count; i++)
        if (!rfnn_mesh_prepare(&meshes[i], arena, error))
            return RFNN_FAIL_IN(error, "%s", scene->name);
    return true;
}

static bool load(rfnn_scene *scene, const char *text, json_t **tree, rfnn_error *error) {
    const char *path = scene->name, *suffix = find_suffix(path);
    const struct built_in *own = find_built_in(path);
    bool loaded;
    if (own && text)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "%s is built in: give another name", path);
    if (text)
        loaded = rfnn_document_load(path, text, rfnn_document_parse_json, tree, error);
    else if (own)
        loaded = rfnn_document_parse_yaml((rfnn_bytes){own->text, own->size}, tree, error);
    else if (!rfnn_file_exists(path))
        return RFNN_FAIL(
            error, RFNN_ERROR_IO,
            "%s: there is no such file: give a scene file, a mesh, or the built-in " BUILT_IN,
            path);
    else if (!strcasecmp(suffix, ".json"))
        loaded = rfnn_document_load_json(path, tree, error);
    else if (is_yaml(path))
        loaded = rfnn_document_load_yaml(path, tree, error);
    else
        return load_described_mesh(scene, (size_t)(suffix - path), tree, error);
    return loaded && rfnn_document_keep(*tree, &scene->arena, error) &&
           (rfnn_scene_file_read(*tree, scene, error) || RFNN_FAIL_IN(error, "%s", path));
}

/* That of a mesh is its bounding box. */
static rfnn_convex find_hull(const rfnn_mesh *mesh) {
    static const rfnn_convex_shape shapes[] = {[RFNN_SHAPE_BOX] = RFNN_CONVEX_BOX,
                                               [RFNN_SHAPE_CYLINDER] = RFNN_CONVEX_CYLINDER,
                                               [RFNN_SHAPE_ELLIPSOID] = RFNN_CONVEX_ELLIPSOID};
    rfnn_transform to_shape;
    memcpy(to_shape.rows, mesh->to_shape, sizeof to_shape.rows);
    rfnn_convex hull = {0};
    if (mesh->shape != RFNN_SHAPE_MESH)
        hull.shape = shapes[mesh->shape];
    if (mesh->shape != RFNN_SHAPE_MESH && rfnn_transform_invert(&to_shape, &hull.to_world))
        return hull;
    hull.to_world = (rfnn_transform){0};
    for (int axis = 0; axis < 3; axis++) {
        const double low = mesh->bounds.low[axis], high = mesh->bounds.high[axis];
        hull.to_world.rows[axis][axis] = (high - low) / 2;
        hull.to_world.rows[axis][3] = (high + low) / 2;
    }
    return hull;
}

static bool complete_solid(rfnn_scene *scene, rfnn_solid *solid, rfnn_error *error) {
    if (!solid->material_name)
        return REFUSE("it needs a \"MaterialName\" in the .desc file, such as G4_WATER");
    if (solid->follows != RFNN_FOLLOWS_ROOM && solid->parent >= 0)
        return REFUSE("a child moves with its parent, and follows nothing else: make the parent "
                      "follow instead");
    const rfnn_solid *patient = scene->patient < 0 ? NULL : &scene->solids[scene->patient];
    if (solid->follows == RFNN_FOLLOWS_TABLE &&
        !(patient && patient->parent < 0 && patient->follows == RFNN_FOLLOWS_ROOM))
        return REFUSE("the table moves with the patient's shift: mark a solid as the patient, "
                      "which has no parent and follows nothing");
    solid->hull = find_hull(solid->mesh);
    solid->is_mesh = solid->mesh->shape == RFNN_SHAPE_MESH;
    scene->fingerprint += solid->mesh->fingerprint;
    solid->mesh_hash =
        (long long)(solid->mesh->fingerprint >> 11); /* which any JSON reader holds exactly */
    for (const rfnn_solid *earlier = scene->solids; earlier < solid; earlier++)
        if (!strcmp(earlier->material_name, solid->material_name))
            solid->material = earlier->material;
    return solid->material ||
           rfnn_material_create(solid->material_name, &scene->arena, &solid->material, error);
}

/* For a solid that states none. The rules are those of docs/reference/scenes.md. */
static rfnn_solid_role find_role(const rfnn_scene *scene, const rfnn_solid *solid) {
    const rfnn_solid *parent = solid->parent < 0 ? NULL : &scene->solids[solid->parent];
    if (solid->is_patient)
        return RFNN_SOLID_PATIENT;
    if (parent && parent->role != RFNN_SOLID_OTHER && !parent->is_hollow)
        return parent->role;
    if (solid->follows == RFNN_FOLLOWS_TUBE)
        return RFNN_SOLID_TUBE;
    if (rfnn_solid_follows_beam(solid) || !strncasecmp(solid->name, "detector", strlen("detector")))
        return RFNN_SOLID_DETECTOR;
    if (!strcasecmp(solid->name, "table"))
        return RFNN_SOLID_TABLE;
    if (rfnn_material_is_heavy(solid->material))
        return RFNN_SOLID_SHIELD;
    return scene->patient >= 0 && solid->material == scene->solids[scene->patient].material
               ? RFNN_SOLID_PATIENT
               : RFNN_SOLID_OTHER;
}

static int add_to_fingerprint(const char *text, size_t size, void *hash) {
    for (size_t i = 0; i < size; i++) /* bytewise, since jansson chooses the pieces */
        *(uint64_t *)hash = rfnn_fingerprint(*(uint64_t *)hash, text + i, 1);
    return 0;
}

uint64_t rfnn_fingerprint_tree(uint64_t hash, const json_t *tree) {
    json_dump_callback(tree, add_to_fingerprint, &hash, JSON_COMPACT);
    return hash;
}

static bool fill(rfnn_scene *scene, const rfnn_scene_options *options, rfnn_error *error) {
    const char *world_material = options->world_material ? options->world_material : "G4_AIR";
    json_t *tree;
    if (!load(scene, options->text, &tree, error))
        return false;
    scene->fingerprint = rfnn_fingerprint_tree(scene->fingerprint, tree);
    for (int i = 0; i < scene->count; i++)
        if (!complete_solid(scene, &scene->solids[i], error))
            return RFNN_FAIL_IN(error, "%s: %s", scene->name, scene->solids[i].name);
    if (rfnn_scene_is_built_in(scene->name))
        scene->fingerprint = find_built_in(scene->name)->fingerprint;
    if (!rfnn_material_create(world_material, &scene->arena, &scene->world, error))
        return RFNN_FAIL_IN(error, "the world's material");
    for (rfnn_solid *solid = scene->solids; solid < scene->solids + scene->count; solid++) {
        solid->is_hollow = rfnn_materials_equal(solid->material, scene->world);
        solid->role = solid->states_role ? solid->role : find_role(scene, solid);
    }
    scene->world_name = rfnn_arena_format(&scene->arena, "%s", world_material);
    return scene->world_name || RFNN_FAIL_MEMORY(error);
}

bool rfnn_scene_open(const char *geometry, const rfnn_scene_options *options, rfnn_scene **scene,
                     rfnn_error *error) {
    const rfnn_scene_options given = options ? *options : (rfnn_scene_options){0};
    rfnn_arena arena = {.allocator = given.allocator};
    rfnn_scene *made = rfnn_scene_new(geometry, &arena);
    if (!made) {
        rfnn_arena_release(&arena);
        return RFNN_FAIL_MEMORY(error);
    }
    made->arena = arena;
    if (!fill(made, &given, error)) {
        rfnn_scene_close(made);
        return false;
    }
    *scene = made;
    return true;
}

void rfnn_scene_release(void *scene) {
    rfnn_scene_close(scene);
}

void rfnn_scene_close(rfnn_scene *scene) {
    if (scene)
        rfnn_arena_release(&scene->arena);
}

const rfnn_named_input *rfnn_scene_get_inputs(const rfnn_scene *scene, size_t *count) {
    *count = scene->input_count;
    return scene->inputs;
}
