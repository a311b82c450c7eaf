#include "building.h"

#include <stdbool.h>

int building_status;
static void *made[256];
static int made_count;

#define TRY(call) (building_status = building_status ? building_status : (call))

static void *create(int kind)
{
    made[made_count] = NULL;
    TRY(cudnnBackendCreateDescriptor(kind, &made[made_count]));
    return made[made_count++];
}

void *building_make(int kind, const struct setting *settings)
{
    void *descriptor = create(kind);
    for (; settings->count; settings++)
        TRY(cudnnBackendSetAttribute(descriptor, settings->name, settings->type, settings->count,
                                     settings->values));
    TRY(cudnnBackendFinalize(descriptor));
    return descriptor;
}

int building_end(void)
{
    while (made_count)
        cudnnBackendDestroyDescriptor(made[--made_count]);
    int status = building_status;
    building_status = 0;
    return status;
}

void *building_tensor(int64_t id, const int64_t *dims, int flag)
{
    int64_t strides[] = {dims[1] * dims[2] * dims[3], dims[2] * dims[3], dims[3], 1};
    return MAKE(TENSOR, ENUM(TENSOR_DATA_TYPE, DATA_TYPE, DNN_DATA_DOUBLE),
                LIST(TENSOR_DIMENSIONS, INT64, 4, dims), LIST(TENSOR_STRIDES, INT64, 4, strides),
                NUMBER(TENSOR_UNIQUE_ID, id), NUMBER(TENSOR_BYTE_ALIGNMENT, 8),
                {flag, DNN_TYPE_BOOLEAN, flag != 0, &(bool){true}});
}

void *building_convolution(int direction, void *x, void *w, void *y)
{
    const int64_t ones[] = {1, 1}, zeros[] = {0, 0};
    void *settings =
        MAKE(CONVOLUTION, ENUM(CONVOLUTION_COMP_TYPE, DATA_TYPE, DNN_DATA_DOUBLE),
             ENUM(CONVOLUTION_CONV_MODE, CONVOLUTION_MODE, DNN_CROSS_CORRELATION),
             NUMBER(CONVOLUTION_SPATIAL_DIMS, 2), LIST(CONVOLUTION_PRE_PADDINGS, INT64, 2, zeros),
             LIST(CONVOLUTION_POST_PADDINGS, INT64, 2, zeros),
             LIST(CONVOLUTION_DILATIONS, INT64, 2, ones),
             LIST(CONVOLUTION_FILTER_STRIDES, INT64, 2, ones));
    return building_convolution_by(settings, direction, x, w, y);
}

void *building_convolution_by(void *settings, int direction, void *x, void *w, void *y)
{
    /* Each direction has six attributes, in the same order. */
    int shift = (int[]){0, 12, 6}[direction];
    return building_make(
        DNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR + direction,
        (struct setting[]){CHILD(OPERATION_CONVOLUTION_FORWARD_CONV_DESC + shift, settings),
                           CHILD(OPERATION_CONVOLUTION_FORWARD_W + shift, w),
                           CHILD(OPERATION_CONVOLUTION_FORWARD_X + shift, x),
                           CHILD(OPERATION_CONVOLUTION_FORWARD_Y + shift, y),
                           {0}});
}

void *building_pointwise(int mode, void *x, void *b, void *y)
{
    void *settings = MAKE(POINTWISE, ENUM(POINTWISE_MODE, POINTWISE_MODE, mode),
                          ENUM(POINTWISE_MATH_PREC, DATA_TYPE, DNN_DATA_DOUBLE));
    bool is_backward = mode / 100 == 2;
    return MAKE(
        OPERATION_POINTWISE, CHILD(OPERATION_POINTWISE_PW_DESCRIPTOR, settings),
        CHILD(OPERATION_POINTWISE_XDESC, x), CHILD(OPERATION_POINTWISE_YDESC + 3 * is_backward, y),
        LIST(OPERATION_POINTWISE_BDESC + 5 * is_backward, BACKEND_DESCRIPTOR, b != NULL, &b));
}

void *building_plan(void *handle, int count, void **operations, int64_t *workspace)
{
    void *graph =
        MAKE(OPERATIONGRAPH, LIST(OPERATIONGRAPH_OPS, BACKEND_DESCRIPTOR, count, operations),
             LIST(OPERATIONGRAPH_HANDLE, HANDLE, 1, &handle));
    void *heuristics = MAKE(ENGINEHEUR, CHILD(ENGINEHEUR_OPERATION_GRAPH, graph),
                            ENUM(ENGINEHEUR_MODE, HEUR_MODE, 0));
    void *config = create(DNN_BACKEND_ENGINECFG_DESCRIPTOR),
         *engine = create(DNN_BACKEND_ENGINE_DESCRIPTOR);
    int64_t found = 0;
    int notes[10];
    TRY(cudnnBackendGetAttribute(heuristics, DNN_ATTR_ENGINEHEUR_RESULTS,
                                 DNN_TYPE_BACKEND_DESCRIPTOR, 1, &found, &config));
    if (!found)
        return NULL;
    TRY(cudnnBackendGetAttribute(config, DNN_ATTR_ENGINECFG_ENGINE, DNN_TYPE_BACKEND_DESCRIPTOR, 1,
                                 &found, &engine));
    TRY(cudnnBackendGetAttribute(engine, DNN_ATTR_ENGINE_NUMERICAL_NOTE, DNN_TYPE_NUMERICAL_NOTE,
                                 10, &found, notes));
    /* A graph of several operations goes the long way, by the engine's index. */
    if (count > 1) {
        TRY(cudnnBackendGetAttribute(graph, DNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT,
                                     DNN_TYPE_INT64, 1, NULL, &found));
        engine = MAKE(ENGINE, CHILD(ENGINE_OPERATION_GRAPH, graph),
                      NUMBER(ENGINE_GLOBAL_INDEX, found - 1));
        TRY(cudnnBackendGetAttribute(engine, DNN_ATTR_ENGINE_KNOB_INFO, DNN_TYPE_BACKEND_DESCRIPTOR,
                                     0, &found, NULL));
        config = MAKE(ENGINECFG, CHILD(ENGINECFG_ENGINE, engine));
    }
    void *plan = MAKE(EXECUTION_PLAN, CHILD(EXECUTION_PLAN_ENGINE_CONFIG, config),
                      LIST(EXECUTION_PLAN_HANDLE, HANDLE, 1, &handle));
    TRY(cudnnBackendGetAttribute(plan, DNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, DNN_TYPE_INT64, 1,
                                 NULL, workspace));
    return plan;
}

void *building_pack(int count, void **pointers, void *workspace)
{
    return MAKE(VARIANT_PACK,
                LIST(VARIANT_PACK_UNIQUE_IDS, INT64, count, ((int64_t[]){1, 2, 3, 4, 5, 6, 7, 8})),
                LIST(VARIANT_PACK_DATA_POINTERS, VOID_PTR, count, pointers),
                LIST(VARIANT_PACK_WORKSPACE, VOID_PTR, 1, &workspace));
}
