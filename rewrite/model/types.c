#include "rewrite/model/types.h"

bool type_is_exact_number(oid type)
{
    return type_is_integer(type) || type == TYPE_NUMERIC;
}

bool type_is_float(oid type)
{
    return type == TYPE_FLOAT4 || type == TYPE_FLOAT8;
}

bool type_is_string(oid type)
{
    return type == TYPE_TEXT || type == TYPE_VARCHAR || type == TYPE_BPCHAR || type == TYPE_NAME;
}

bool type_is_timestamp(oid type)
{
    return type == TYPE_TIMESTAMP || type == TYPE_TIMESTAMPTZ;
}

uint32_t type_digits(const struct catalog *catalog, oid type, int32_t typmod)
{
    if (type >= FIRST_USER_OID) {
        const struct type *domain = catalog_type_by_id(catalog, type);
        return domain && domain->kind == 'd'
                   ? type_digits(catalog, domain->base, domain->base_typmod)
                   : 0;
    }
    if (type_is_integer(type))
        return INTEGER_DIGITS;
    if (type != TYPE_NUMERIC || typmod < 4)
        return 0;
    /* The scale is 11 bits, and may be negative or exceed the precision. */
    uint32_t precision = (uint32_t)(typmod - 4) >> 16;
    uint32_t scale = (uint32_t)(typmod - 4) & 0x7FF;
    return scale <= precision ? precision : 0;
}

oid type_in_common(oid left, oid right)
{
    if (left == right)
        return left;
    if (type_is_exact_number(left) && type_is_exact_number(right)) {
        static const oid widest_first[] = {TYPE_NUMERIC, TYPE_INT8, TYPE_INT4};
        for (size_t i = 0; i < COUNT_OF(widest_first); i++) {
            if (left == widest_first[i] || right == widest_first[i])
                return widest_first[i];
        }
    }
    /* The server keeps the first, unless the cast back to it is not implicit. */
    if (type_is_string(left) && type_is_string(right))
        return right == TYPE_NAME && left != TYPE_TEXT ? right : left;
    return 0;
}
