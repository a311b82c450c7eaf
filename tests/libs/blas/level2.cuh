/* The routines on a matrix and vectors, in full, banded and packed storage. */
#include "libs/blas/reference.cuh"

inline Matrix banded(Matrix stored, int below, int above)
{
    return
        [=](int i, int j) { return i - j > below || j - i > above ? 0 : stored(above + i - j, j); };
}

inline Matrix half_banded(Matrix stored, cublasFillMode_t fill, int k)
{
    return banded(stored, fill == LOWER ? k : 0, fill == LOWER ? 0 : k);
}

inline int packed_at(cublasFillMode_t fill, int i, int j)
{
    return fill == UPPER ? i + j * (j + 1) / 2 : i + j * (2 * M - j - 1) / 2;
}

inline Matrix packed(const Numbers &a, cublasFillMode_t fill)
{
    return [now = a.twin, fill](int i, int j) { return now[packed_at(fill, i, j)]; };
}

template <typename T> static void multiply_vectors()
{
    Operand<T> a(1), x(2), y(3);
    Scalars<T> alpha{{2, -1}}, beta{{-1, 0}};
    Number factor = alpha.value();
    auto y_gains = [&](Matrix matrix, int rows, int columns, int batch = 0) {
        Matrix vector = [&](int i, int) { return x.twin[batch * STRIDE + 2 * i]; };
        for (int i = 0; i < rows; i++) {
            Number &cell = y.twin[batch * STRIDE + 3 * (rows - 1 - i)];
            cell = times(matrix, vector, columns, factor)(i, 0) - cell;
        }
    };
#define VECTORS x.device, 2, beta.pointer(), y.device, -3
    for (auto how : {AS_IS, TURNED, CONJUGATED}) {
        int rows = how ? N : M, columns = how ? M : N;
        CALL(gemv, how, M, N, alpha.pointer(), a.device, LD, VECTORS);
        y_gains(op(how, a.matrix()), rows, columns);
        CALL(gbmv, how, M, N, 2, 1, alpha.pointer(), a.device, LD, VECTORS);
        y_gains(op(how, banded(a.matrix(), 2, 1)), rows, columns);
        y.expect();
        CALL(gemvBatched, how, M, N, alpha.pointer(), a.list, LD, x.list, 2, beta.pointer(), y.list,
             -3, BATCH);
        CALL(gemvStridedBatched, how, M, N, alpha.pointer(), a.device, LD, STRIDE, x.device, 2,
             STRIDE, beta.pointer(), y.device, -3, STRIDE, 1);
        for (int batch : {0, 1, 0})
            y_gains(op(how, a.matrix(batch)), rows, columns, batch);
        y.expect();
    }
    for (auto fill : {LOWER, UPPER}) {
        CALL(symv, fill, M, alpha.pointer(), a.device, LD, VECTORS);
        y_gains(mirrored(a.matrix(), fill, TURNED), M, M), y.expect();
        CALL_EITHER(symv, hemv, fill, M, alpha.pointer(), a.device, LD, VECTORS);
        y_gains(mirrored(a.matrix(), fill, CONJUGATED), M, M), y.expect();
        CALL_EITHER(sbmv, hbmv, fill, M, 2, alpha.pointer(), a.device, LD, VECTORS);
        y_gains(mirrored(half_banded(a.matrix(), fill, 2), fill, CONJUGATED), M, M), y.expect();
        CALL_EITHER(spmv, hpmv, fill, M, alpha.pointer(), a.device, VECTORS);
        y_gains(mirrored(packed(a, fill), fill, CONJUGATED), M, M), y.expect();
    }
#undef VECTORS
}

/* Each product is then undone by its solver. */
template <typename T> static void use_triangles()
{
    Operand<T> a(1), x(2);
    for (Number &cell : a.twin)
        cell += cell.real() >= 0 ? 2 : -2;
    a.upload();
    for (int form = 0; form < 12; form++) {
        auto fill = cublasFillMode_t(form % 2);
        auto diagonal = cublasDiagType_t(form / 2 % 2);
        auto how = cublasOperation_t(form / 4);
        std::vector<Number> before = x.twin;
        auto x_becomes = [&](Matrix stored) {
            Matrix product = times(op(how, triangle(stored, fill, diagonal)), x.column(M, -2), M);
            for (int i = 0; i < M; i++)
                x.along(i, M, -2) = product(i, 0);
            x.expect();
            x.twin = before;
        };
        CALL(trmv, fill, how, diagonal, M, a.device, LD, x.device, -2);
        x_becomes(a.matrix());
        CALL(trsv, fill, how, diagonal, M, a.device, LD, x.device, -2);
        x.expect(), x.upload();
        CALL(tbmv, fill, how, diagonal, M, 2, a.device, LD, x.device, -2);
        x_becomes(half_banded(a.matrix(), fill, 2));
        CALL(tbsv, fill, how, diagonal, M, 2, a.device, LD, x.device, -2);
        x.expect(), x.upload();
        CALL(tpmv, fill, how, diagonal, M, a.device, x.device, -2);
        x_becomes(packed(a, fill));
        CALL(tpsv, fill, how, diagonal, M, a.device, x.device, -2);
        x.expect(), x.upload();
    }
}

template <typename T> static void add_outer_products()
{
    Operand<T> a(1), p(4), x(2), y(3);
    Scalars<T> alpha{{2, -1}};
    Scalars<typename Kind<T>::Part> real{3};
    Number factor = alpha.value();
    Matrix u = x.column(M, 2), v = y.column(M, -1), w = y.column(N, -1);
    CALL_EITHER(ger, geru, M, N, alpha.pointer(), x.device, 2, y.device, -1, a.device, LD);
    CALL_EITHER(ger, gerc, M, N, alpha.pointer(), x.device, 2, y.device, -1, a.device, LD);
    for (int i = 0; i < M * N; i++)
        a.at(i % M, i / M) += factor * u(i % M, 0) * 2. * w(i / M, 0).real();
    a.expect();
    for (auto fill : {LOWER, UPPER}) {
        auto gains = [&](Numbers &to, cublasOperation_t how, Number scale, bool has_two) {
            Matrix first = times(u, op(how, has_two ? v : u), 1, scale), second = op(how, first);
            for (int at = 0; at < M * M; at++) {
                int i = at % M, j = at / M;
                if (!is_in(fill, i, j))
                    continue;
                Number &cell = &to == &p ? p.twin[packed_at(fill, i, j)] : a.at(i, j);
                cell += first(i, j) + (has_two ? second(i, j) : 0);
                cell = i == j && how == CONJUGATED ? cell.real() : cell;
            }
            to.expect();
        };
        CALL(syr, fill, M, alpha.pointer(), x.device, 2, a.device, LD);
        gains(a, TURNED, factor, false);
        CALL(syr2, fill, M, alpha.pointer(), x.device, 2, y.device, -1, a.device, LD);
        gains(a, TURNED, factor, true);
        CALL_EITHER(syr, her, fill, M, real.pointer(), x.device, 2, a.device, LD);
        gains(a, CONJUGATED, 3, false);
        CALL_EITHER(syr2, her2, fill, M, alpha.pointer(), x.device, 2, y.device, -1, a.device, LD);
        gains(a, CONJUGATED, factor, true);
        CALL_EITHER(spr, hpr, fill, M, real.pointer(), x.device, 2, p.device);
        gains(p, CONJUGATED, 3, false);
        CALL_EITHER(spr2, hpr2, fill, M, alpha.pointer(), x.device, 2, y.device, -1, p.device);
        gains(p, CONJUGATED, factor, true);
    }
}

template <typename T> static void change_storage()
{
    Operand<T> a(1), p(2), b(3);
    for (auto fill : {LOWER, UPPER}) {
        BLAS(PICK_ALIKE(trttp)(handle, fill, M, a.device, LD, p.device));
        BLAS(PICK_ALIKE(tpttr)(handle, fill, M, p.device, b.device, LD));
        for (int i = 0; i < M * M; i++)
            if (is_in(fill, i % M, i / M))
                b.at(i % M, i / M) = p.twin[packed_at(fill, i % M, i / M)] = a.at(i % M, i / M);
        p.expect(), b.expect();
    }
}

template <typename T> static void level_2()
{
    multiply_vectors<T>();
    use_triangles<T>();
    add_outer_products<T>();
    change_storage<T>();
}
