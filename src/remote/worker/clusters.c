/* The occupancy of clusters. Their launches are ordinary ones with attributes. */
#include "remote/worker/job.h"

CUresult work_remote_cluster_occupancy(struct job *job, CUfunction function, CUstream stream,
                                       const struct geometry *geometry, uint32_t wants_size,
                                       uint32_t attribute_count,
                                       const CUlaunchAttribute *attributes, int *answer)
{
    const uint32_t *grid = geometry->grid, *block = geometry->block;
    CUlaunchConfig config = {grid[0],          grid[1],  grid[2],
                             block[0],         block[1], block[2],
                             geometry->shared, stream,   (CUlaunchAttribute *)attributes,
                             attribute_count};
    return wants_size ? driver.cuOccupancyMaxPotentialClusterSize(answer, function, &config)
                      : driver.cuOccupancyMaxActiveClusters(answer, function, &config);
}
