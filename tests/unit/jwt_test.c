#include "state/jwt/jwt.h"

#include <criterion/criterion.h>

Test(jwt, every_claim_becomes_text)
{
    struct issuer_options issuer = {
        .audiences = {(const char *[]){"a"}, 1},
        .mappings = {&(struct claim_mapping){"team", {(const char *[]){"o", "t"}, 2}}, 1}};
    CLEANUP(jwt_free)
    struct jwt jwt = {
        .payload = json_loads("{\"aud\": \"a\", \"exp\": 9, \"tenant\": 7, \"jti\": \"j\","
                              " \"sub\": 42, \"team\": \"own\", \"o\": {\"t\": \"caf\\u00e9\"},"
                              " \"big\": 9223372036854775807, \"tenth\": 0.1,"
                              " \"sum\": 0.30000000000000004, \"yes\": true, \"none\": null,"
                              " \"roles\": [\"a\", 1]}",
                              0, NULL)};
    struct error error;
    AUTO_FREE struct claims *claims = jwt_claims(&jwt, &issuer, 0, &error);
    cr_assert_not_null(claims, "%s", error.message);

    static const char *const texts[][2] = {
        {"sub", "42"},         {"team", "caf\xC3\xA9"},        {"big", "9223372036854775807"},
        {"tenth", "0.1"},      {"sum", "0.30000000000000004"}, {"yes", "true"},
        {"roles", "[\"a\",1]"}};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        cr_assert_str_eq(claims_text(claims, texts[i][0]), texts[i][1]);
    cr_assert(!claims_text(claims, "none") && !claims_text(claims, "absent"));
    cr_assert_str_eq(claims->subject, "42");
}
