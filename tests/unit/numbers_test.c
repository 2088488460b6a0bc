/* The numbers of imported tables. */
#include "report/import/numbers.h"

#include <glib.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

struct sample_cell {
    const char *text;
    bool is_whole;
};

/* Reads the cells as the import reads a file, and returns the first. Gives NaN if the file is ambiguous. */
static double first_value(bool comma_is_delimiter, const struct sample_cell *cells) {
    unsigned clues = 0;
    double value;
    for (const struct sample_cell *cell = cells; cell->text; cell++)
        assert_null(number_read(cell->text, (struct number_style){cell->is_whole, comma_is_delimiter, '.'},
                                &value, &clues));
    struct number_style style = {cells->is_whole, comma_is_delimiter, number_decimal_mark(clues)};
    assert_null(number_read(cells->text, style, &value, &clues));
    return style.decimal_mark ? value : NAN;
}

static void a_file_has_one_format(void **state) {
    const struct {
        bool comma_is_delimiter;
        struct sample_cell cells[4];
        double value;
    } files[] = {
        {true, {{"11529872342447", true}}, 11529872342447},
        {true, {{"1,093,581,120", true}}, 1093581120},
        {false, {{"1.093.581", true}}, 1093581},
        {false, {{"1\u202f093\u202f581", true}}, 1093581},
        {false, {{"6.409", true}}, 6409},
        {false, {{"1.234,00", true}}, 1234},
        {true, {{"5.00", true}}, 5},
        {true, {{"82.733"}}, 82.733},
        {true, {{"82.5%"}}, 82.5},
        {true, {{"3.901e-05"}}, 3.901e-05},
        {false, {{"3,901E-05"}}, 3.901e-05},
        {true, {{"1,024"}, {"1,000,000", true}}, 1024},
        {false, {{"1,024"}, {"12.5"}}, 1024},
        {false, {{"1,024"}, {"12,5"}}, 1.024},
        {true, {{"1.024"}, {"1.000.000", true}}, 1024},
        {false, {{"5.000", true}, {"0,25"}}, 5000},
        {false, {{"82,733"}, {"6.409", true}}, 82.733},
        {false, {{"82,733"}}, NAN},
        {true, {{"5,000", true}}, NAN},
        {false, {{"5.000", true}}, NAN},
        {false, {{"1,024"}, {"12.5"}, {"12,5"}}, NAN},
        {false, {{"6.409", true}, {"12.5"}}, NAN},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        double value = first_value(files[i].comma_is_delimiter, files[i].cells);
        if (value != files[i].value && !(isnan(value) && isnan(files[i].value)))
            fail_msg("file %zu gives %g", i, value);
    }
}

static void doubtful_numbers_are_refused_with_the_cause(void **state) {
    const struct number_style count = {true, false, '.'};
    double value;
    unsigned clues = 0;
    uint64_t address;
    assert_non_null(strstr(number_read("1,15299E+13", count, &value, &clues), "lost digits"));
    assert_non_null(strstr(number_read("-3", count, &value, &clues), "not a number"));
    assert_non_null(strstr(number_read("12.34.5", count, &value, &clues), "not a number"));
    assert_non_null(strstr(number_read_address("3.00E+08", &address), "spreadsheet"));
    assert_null(number_read("-nan", count, &value, &clues));
    assert_true(isnan(value) && !clues);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_has_one_format),
        cmocka_unit_test(doubtful_numbers_are_refused_with_the_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
