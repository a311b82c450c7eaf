__device__ int offset = 11;

__device__ int shifted(int value)
{
    return value + offset;
}
