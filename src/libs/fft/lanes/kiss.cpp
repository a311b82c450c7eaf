/*
 * The packaged KISS FFT has double precision only as a C++ template. That takes any type of number,
 * so it is given vectors.
 */
#include <kissfft/kissfft.hh>

extern "C" {
#include "libs/fft/compute/roots.h"
#include "libs/fft/lanes/kiss.h"
}

namespace
{
class number
{
    parts value;

  public:
    number() : value()
    {
    }
    number(parts each) : value(each)
    {
    }
    number(double all) : value(lanes_all(all, 0).re)
    {
    }
    number operator-() const
    {
        return -value;
    }
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are operators
#define OPERATOR(plain, assigning)                                                                 \
    number operator plain(const number &other) const                                               \
    {                                                                                              \
        return value plain other.value;                                                            \
    }                                                                                              \
    void operator assigning(const number &other)                                                   \
    {                                                                                              \
        value assigning other.value;                                                               \
    }
    // NOLINTEND(bugprone-macro-parentheses)
    OPERATOR(+, +=)
    OPERATOR(-, -=)
    OPERATOR(*, *=)
};

using kiss = kissfft<number>;
static_assert(sizeof(kiss::cpx_t) == sizeof(lanes));
} // namespace

/*
 * KISS would work out its angles in the numbers' own precision. The fours come last, since the last
 * stage has the most calls.
 */
template <>
kiss::kissfft(std::size_t length, bool is_inverse)
    : _nfft(length), _inverse(is_inverse), _twiddles(length)
{
    for (std::size_t i = 0; i < length; i++) {
        fft_number root = fft_root(i, length, is_inverse ? 1 : -1);
        _twiddles[i] = cpx_t(root.re, root.im);
    }
    do {
        std::size_t rest = length, radix = 2;
        while (rest % 4 == 0)
            rest /= 4;
        while (radix < rest && rest % radix)
            radix++;
        radix = rest > 1 ? radix : length > 1 ? 4 : 1;
        length /= radix;
        _stageRadix.push_back(radix);
        _stageRemainder.push_back(length);
        if (radix > _scratchbuf.size())
            _scratchbuf.resize(radix);
    } while (length > 1);
}

/* Kits must share no code of the C++ library: the linker might keep a copy that the CPU lacks. */
#define SELF_CONTAINED __attribute__((flatten))

SELF_CONTAINED void *kiss_new(int64_t length, int sign)
{
    try {
        return new kiss(length, sign > 0);
    } catch (const std::bad_alloc &) {
        return nullptr;
    }
}

SELF_CONTAINED void kiss_run(const void *plan, const lanes *from, lanes *to)
{
    static_cast<const kiss *>(plan)->transform(reinterpret_cast<const kiss::cpx_t *>(from),
                                               reinterpret_cast<kiss::cpx_t *>(to));
}

SELF_CONTAINED void kiss_free(void *plan)
{
    delete static_cast<kiss *>(plan);
}
