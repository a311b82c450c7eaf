// Times <<<...>>>, which passes the hook twice: at the runtime's level and at the driver's.
#include <algorithm>
#include <chrono>
#include <cstdio>

__global__ void idle(void *, int)
{
}

int main()
{
    using clock = std::chrono::steady_clock;
    const int batch_size = 10000;
    std::chrono::duration<double, std::nano> best = std::chrono::hours(1);
    for (int batch = 0; batch < 40; batch++) {
        clock::time_point start = clock::now();
        for (int count = 0; count < batch_size; count++)
            idle<<<4, 256>>>(nullptr, 0);
        best = std::min<decltype(best)>(best, clock::now() - start);
    }
    printf("%f\n", best.count() / batch_size);
    return cudaGetLastError();
}
