version: 1
listen: 127.0.0.1:6543
upstream: postgresql://app@127.0.0.1:5432/shop
state_dir: state
schemas: [public]
tenant_column: tenant_id
tables:
  tenants: {tenant_column: id}
  Legacy Notes: {tenant_column: OrgId}
  order_items: {through: order_id}
  item_notes: {through: item_id}
  countries: {shared: true}
limits: {statement_timeout: 30s}
pool: {size: 4}
audit: {keep: forever}
sandbox: {memory: 512MB, timeout: 30s}
