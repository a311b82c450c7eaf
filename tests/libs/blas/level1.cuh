/* The routines on vectors. They are longer than the pieces that the software device takes. */
#include "libs/blas/reference.cuh"

constexpr int LENGTH = 700;

template <typename T> static void reduce_vectors()
{
    using Real = typename Kind<T>::Part;
    Operand<T> x(1, 2 * LENGTH), y(2, 3 * LENGTH);
    x.twin[2 * 600] = x.twin[2 * 650] = -9;
    for (int i = 0; i < LENGTH; i++)
        x.twin[2 * i] += i == 520 ? -x.twin[2 * i] : abs(x.twin[2 * i]) == 0;
    x.upload();
    Number sizes = 0, squares = 0;
    Matrix left = x.column(LENGTH, 2), right = y.column(LENGTH, -3);
    for (int i = 0; i < LENGTH; i++) {
        sizes += fabs(left(i, 0).real()) + fabs(left(i, 0).imag());
        squares += norm(left(i, 0));
    }
    Scalars<Real> real{0};
    Scalars<T> dot{0};
    CALL_NAMED(Sasum, Dasum, Scasum, Dzasum, LENGTH, x.device, 2, real.pointer());
    expect_near(real.value(), sizes);
    CALL_NAMED(Snrm2, Dnrm2, Scnrm2, Dznrm2, LENGTH, x.device, 2, real.pointer());
    expect_near(real.value(), sqrt(squares));
    CALL_NAMED(Sasum, Dasum, Scasum, Dzasum, LENGTH, x.device, -2, real.pointer());
    expect_near(real.value(), 0);
    CALL_EITHER(dot, dotu, LENGTH, x.device, 2, y.device, -3, dot.pointer());
    expect_near(dot.value(), times(op(TURNED, left), right, LENGTH)(0, 0));
    CALL_EITHER(dot, dotc, LENGTH, x.device, 2, y.device, -3, dot.pointer());
    expect_near(dot.value(), times(op(CONJUGATED, left), right, LENGTH)(0, 0));

    int places[2] = {-1, -1};
    Buffer<int64_t, 2> wide;
    if (second_form) {
        BLAS(PICK(Isamax_64, Idamax_64, Icamax_64, Izamax_64)(handle, LENGTH, x.device, 2,
                                                              wide.device));
        BLAS(PICK(Isamin_64, Idamin_64, Icamin_64, Izamin_64)(handle, LENGTH, x.device, 2,
                                                              wide.device + 1));
        std::copy_n(wide.download(), 2, places);
    } else {
        BLAS(PICK(Isamin, Idamin, Icamin, Izamin)(handle, LENGTH, x.device, 2, places + 1));
        BLAS(PICK(Isamax, Idamax, Icamax, Izamax)(handle, LENGTH, x.device, 2, places));
    }
    EXPECT(places[0] == 601 && places[1] == 521);
}

template <typename T> static void update_vectors()
{
    Operand<T> x(1, 2 * LENGTH), y(2, 3 * LENGTH);
    Scalars<T> alpha{{2, -1}};
    Scalars<typename Kind<T>::Part> real{3};
    Number a = alpha.value();
    auto both_become = [&](Number xx, Number xy, Number yx, Number yy) {
        for (int i = 0; i < LENGTH; i++) {
            Number &first = x.along(i, LENGTH, 2), &second = y.along(i, LENGTH, -3);
            std::tie(first, second) = std::pair(xx * first + xy * second, yx * first + yy * second);
        }
        x.expect(), y.expect();
    };
    CALL(axpy, LENGTH, alpha.pointer(), x.device, 2, y.device, -3);
    both_become(1, 0, a, 1);
    CALL(swap, LENGTH, x.device, 2, y.device, -3);
    both_become(0, 1, 1, 0);
    CALL(scal, LENGTH, alpha.pointer(), x.device, 2);
    both_become(a, 0, 0, 1);
    CALL_NAMED(Sscal, Dscal, Csscal, Zdscal, LENGTH, real.pointer(), x.device, 2);
    both_become(3, 0, 0, 1);
    CALL(rot, LENGTH, x.device, 2, y.device, -3, real.pointer(), alpha.pointer());
    both_become(3, a, -conj(a), 3);
    CALL_NAMED(Srot, Drot, Csrot, Zdrot, LENGTH, x.device, 2, y.device, -3, real.pointer(),
               real.pointer());
    both_become(3, 3, -3, 3);
    if constexpr (!Kind<T>::is_complex) {
        for (double flag : {-2, -1, 0, 1}) {
            Scalars<T> h{flag, 2, -1, 0, -2};
            BLAS(std::get<Kind<T>::index>(std::tuple(cublasSrotm, cublasDrotm))(
                handle, LENGTH, x.device, 2, y.device, -3, h.pointer()));
            flag == -2   ? both_become(1, 0, 0, 1)
            : flag == -1 ? both_become(2, 0, -1, -2)
            : flag == 0  ? both_become(1, 0, -1, 1)
                         : both_become(2, 1, -1, -2);
        }
    }
    CALL(copy, LENGTH, x.device, 2, y.device, -3);
    both_become(1, 0, 1, 0);
}

template <typename T> static void find_rotations()
{
    Scalars<T> a{{3, 1}}, b{{-4, 2}}, sine{0};
    Scalars<typename Kind<T>::Part> cosine{0};
    Number x = a.value(), y = b.value();
    BLAS(PICK_ALIKE(rotg)(handle, a.pointer(), b.pointer(), cosine.pointer(), sine.pointer()));
    expect_near(cosine.value() * x + sine.value() * y, a.value());
    expect_near(cosine.value() * y - conj(sine.value()) * x, 0);
    expect_near(norm(cosine.value()) + norm(sine.value()), 1);
    if constexpr (!Kind<T>::is_complex) {
        expect_near(b.value(), 1. / cosine.value());
        Scalars<T> d1{2}, d2{1}, x1{4}, y1{3}, h{9, 9, 9, 9, 9};
        BLAS(std::get<Kind<T>::index>(std::tuple(cublasSrotmg, cublasDrotmg))(
            handle, d1.pointer(), d2.pointer(), x1.pointer(), y1.pointer(), h.pointer()));
        expect_near(h.value(0), 0);
        expect_near(4. * h.value(2) + 3., 0);
        expect_near(4. + 3. * h.value(3), x1.value());
        expect_near(d1.value() * x1.value() * x1.value(), 2 * 4 * 4 + 3 * 3);
    }
}

template <typename T> static void level_1()
{
    reduce_vectors<T>();
    update_vectors<T>();
    find_rotations<T>();
}
