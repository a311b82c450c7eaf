/* What the client of a server answers itself. */
#include <libs/fft/requests.h>

int cufftDestroy(int handle)
{
    return handle == FFT_NO_PLAN ? FFT_SUCCESS : send_cufftDestroy(handle);
}
