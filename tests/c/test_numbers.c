/* The kernels' results, for the builds that the Python tests cannot reach, such as NEON's. */
#include "support.h"

#include <fenv.h>
#include <float.h>

static double decode(uint16_t bits, int fraction_bits) {
    const int top = 0x7fff >> fraction_bits, exponent = (bits & 0x7fff) >> fraction_bits;
    const int fraction = bits & ((1 << fraction_bits) - 1);
    const double size = exponent == top
                            ? (fraction ? NAN : INFINITY)
                            : ldexp(fraction + (exponent ? 1 << fraction_bits : 0),
                                    (exponent ? exponent : 1) - top / 2 - fraction_bits);
    return bits >> 15 ? -size : size;
}

TEST(all_16_bit_values_widen_and_narrow) {
    enum { ALL = 1 << 16 };
    static uint16_t narrow[ALL], back[ALL];
    static float wide[ALL];
    for (ow_dtype dtype = OW_F16; dtype <= OW_BF16; dtype++) {
        const int fraction_bits = dtype == OW_F16 ? 10 : 7;
        for (int k = 0; k < ALL; k++)
            narrow[k] = (uint16_t)k;
        cast(vector(wide, OW_F32, ALL), vector(narrow, dtype, ALL));
        cast(vector(back, dtype, ALL), vector(wide, OW_F32, ALL));
        for (int k = 0; k < ALL; k++) {
            const double value = decode(narrow[k], fraction_bits);
            assert_true(isnan(value) ? isnan(wide[k]) && isnan(decode(back[k], fraction_bits))
                                     : wide[k] == value && back[k] == k);
            wide[k] = (float)(value / 2 + decode((uint16_t)(k + 1), fraction_bits) / 2);
        }
        cast(vector(back, dtype, ALL), vector(wide, OW_F32, ALL));
        for (int k = 0; k < ALL; k++) /* ties go to the even neighbour */
            assert_true(!isfinite(wide[k]) || back[k] == k + k % 2);
    }
}

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

/* OPWELD_EVERY_FLOAT=1 tries them all, which takes some minutes. */
TEST(transcendentals_agree_with_libm) {
    enum { BATCH = 1 << 16 };
    static float x[BATCH], y[BATCH];
    const struct {
        const char *name;
        double (*exact)(double), units;
    } cases[] = {{"Exp", exp, 2},
                 {"Log", log, 2},
                 {"Tanh", tanh, 3},
                 {"Sigmoid", sigmoid, 3},
                 {"Sqrt", sqrt, 0.5}};
    const uint32_t stride = getenv("OPWELD_EVERY_FLOAT") ? 1 : 16411;
    for (int32_t c = 0; c < LENGTH(cases); c++) {
        double worst = 0;
        for (uint64_t first = 0; first <= UINT32_MAX; first += (uint64_t)BATCH * stride) {
            for (uint32_t k = 0; k < BATCH; k++)
                memcpy(&x[k], &(uint32_t){(uint32_t)first + k * stride}, sizeof *x);
            assert_ok(call(cases[c].name, (ow_tensor[]){vector(x, OW_F32, BATCH)}, nullptr,
                           (ow_tensor[]){vector(y, OW_F32, BATCH)}));
            for (int k = 0; k < BATCH; k++) {
                const double exact = cases[c].exact(x[k]);
                if (y[k] == (float)exact || (isnan(exact) && isnan(y[k])))
                    continue;
                const double units =
                    fabs(y[k] - exact) / (FLT_EPSILON * fmax(fabs(exact), FLT_MIN));
                if (!(units <= cases[c].units))
                    fail_msg("%s(%a) is %a, and should be %a", cases[c].name, x[k], y[k], exact);
                worst = fmax(worst, units);
            }
        }
        print_message("%s: at worst %.2f units\n", cases[c].name, worst);
    }
}

enum { ROWS = 37, COLUMNS = 150, COUNT = ROWS * COLUMNS };

/* The values are small integers, so every dtype gives them exactly. */
TEST(layouts_and_sums_in_every_dtype) {
    static double x[COUNT], stored[COUNT], product[COUNT], sums[COLUMNS], result[COUNT];
    for (int k = 0; k < COUNT; k++)
        x[k] = k * 7 % 5 - 2;
    const ow_dtype dtypes[] = {OW_F16, OW_BF16, OW_F32, OW_F64, OW_I32};
    for (int32_t d = 0; d < LENGTH(dtypes); d++) {
        cast(vector(stored, dtypes[d], COUNT), vector(x, OW_F64, COUNT));
        ow_tensor inputs[] = {matrix(stored, dtypes[d], ROWS, COLUMNS),
                              matrix(stored, dtypes[d], ROWS, 1),
                              matrix(stored, dtypes[d], ROWS, COLUMNS)};
        inputs[2].strides[0] = 1, inputs[2].strides[1] = ROWS;
        const ow_tensor y = matrix(product, dtypes[d], ROWS, COLUMNS);
        assert_ok(call("FusedMulAdd", inputs, nullptr, &y));
        cast(matrix(result, OW_F64, ROWS, COLUMNS), y);
        double expected[2][COLUMNS] = {};
        for (int k = 0; k < COUNT; k++) {
            assert_true(result[k] == x[k] * x[k / COLUMNS] + x[k % COLUMNS * ROWS + k / COLUMNS]);
            expected[0][k % COLUMNS] += result[k];
            expected[1][k / COLUMNS] += result[k];
        }
        for (int64_t axis = 0; axis < 2; axis++) {
            const ow_tensor total = vector(sums, dtypes[d], axis ? ROWS : COLUMNS);
            assert_ok(call("ReduceSumD", &y, &(ow_attr){"axes", OW_ATTR_INTS, 1, .integers = &axis},
                           &total));
            cast(vector(result, OW_F64, total.shape.dims[0]), total);
            assert_memory_equal(result, expected[axis],
                                (size_t)total.shape.dims[0] * sizeof(double));
        }
    }
}

TEST(multilabel_with_few_and_many_labels) {
    enum { CLASSES = 512 };
    for (int labels = 3; labels < CLASSES; labels += 300) {
        float x[CLASSES], loss = 0, one = 1, gradient[CLASSES], counts[CLASSES] = {};
        int32_t target[CLASSES];
        for (int k = 0; k < CLASSES; k++) {
            x[k] = (float)(k * 37 % 101) / 16;
            target[k] = k < labels ? k : -1;
        }
        double sum = 0;
        for (int k = 0; k < labels; k++) {
            for (int i = labels; i < CLASSES; i++) {
                const float term = 1 - x[k] + x[i];
                sum += term > 0 ? term : 0;
                counts[i] += term > 0 ? 1.0F / CLASSES : 0;
                counts[k] -= term > 0 ? 1.0F / CLASSES : 0;
            }
        }
        const ow_tensor inputs[] = {ow_tensor_make(&one, OW_F32, 0, nullptr),
                                    vector(x, OW_F32, CLASSES), vector(target, OW_I32, CLASSES),
                                    vector(nullptr, OW_I32, CLASSES)};
        assert_ok(call("MultilabelMarginLoss", inputs + 1, nullptr,
                       (ow_tensor[]){ow_tensor_make(&loss, OW_F32, 0, nullptr), inputs[3]}));
        assert_ok(call("MultilabelMarginLossGrad", inputs, nullptr,
                       (ow_tensor[]){vector(gradient, OW_F32, CLASSES)}));
        assert_true(loss == (float)(sum / CLASSES));
        assert_memory_equal(gradient, counts, sizeof counts);
    }
}

TEST(workers_adopt_the_rounding_mode_and_give_it_up) {
    enum { MANY = 1 << 19 };
    static float x[MANY], y[MANY];
    const double tiny = 0x1p-30;
    for (int k = 0; k < MANY; k++)
        x[k] = 1;
    ow_set_threads(3);
    const int modes[] = {FE_TONEAREST, FE_UPWARD, FE_TONEAREST};
    for (int32_t k = 0; k < LENGTH(modes); k++) {
        fesetround(modes[k]);
        assert_ok(call("Add", (ow_tensor[]){vector(x, OW_F32, MANY), ow_number(&tiny)}, nullptr,
                       (ow_tensor[]){vector(y, OW_F32, MANY)}));
        assert_int_equal(fegetround(), modes[k]);
        assert_true(y[0] == y[MANY / 2] && y[0] == y[MANY - 1] &&
                    (y[0] > 1) == (modes[k] == FE_UPWARD));
    }
}

RUN_TESTS(cmocka_unit_test(all_16_bit_values_widen_and_narrow),
          cmocka_unit_test(transcendentals_agree_with_libm),
          cmocka_unit_test(layouts_and_sums_in_every_dtype),
          cmocka_unit_test(multilabel_with_few_and_many_labels),
          cmocka_unit_test(workers_adopt_the_rounding_mode_and_give_it_up))
