# A configuration for rowfence.service: copy it to /etc/rowfence/rowfence.yaml.
# `rowfence init URL` drafts the policy from your database, and `rowfence check` reviews it.
# Every setting is described in /usr/share/doc/rowfence/docs.

listen: 127.0.0.1:6543
upstream: postgresql://app@127.0.0.1:5432/shop  # PGPASSWORD goes in /etc/rowfence/environment
state_dir: /var/lib/rowfence                    # the one place where the service can keep state

schemas: [public]         # every other schema is out of reach
tenant_column: tenant_id  # a table that has this column is filtered by it
tables:                   # a table with neither that column nor a rule is out of reach
  tenants: {tenant_column: id}
  order_items: {through: order_id}  # owned by the row that this foreign key points to
  countries: {shared: true}         # everyone reads, no one writes

#issuers: [{issuer: shop, audience: rowfence, key_file: shop.pem}]
#limits: {statement_timeout: 30s}
#sandbox: {memory: 512MB, cpus: 1, timeout: 30s, disk: 100MB}
#metrics: {listen: "127.0.0.1:9543"}

#apis:
#  crm:
#    url: https://api.crm.example
#    tenants: [7]
#    methods: [GET]
#    paths: [/v1/contacts]
#    header: "Authorization: Bearer {secret}"
#    secret: {file: "secrets/{tenant}/crm"}
#    rate: 60/min
