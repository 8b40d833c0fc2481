# Shares nothing with the rewriter that it checks, beyond the policy's plain structs.
rowfence_module(prove USES rowfence_common PACKAGES libpq jansson yaml-0.1)
