/* The toy library's calls that are written by hand for the client. */
#include <libs/toy/requests.h>

int toyDoubleEach(struct toy_box *box, int count, float **xs)
{
    return send_kerfToyDoubleEach(box, count, (void *const *)xs);
}

int toyPlanProduct(int plan, int *product)
{
    return product ? send_toyPlanProduct(plan, product) : TOY_INVALID;
}
