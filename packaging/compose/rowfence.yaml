# For docker-compose.yml.

listen: 0.0.0.0:6543
allow_plaintext: true  # the port is published on the host's loopback only
upstream: postgresql://app@database:5432/shop
state_dir: /var/lib/rowfence
metrics: {listen: "127.0.0.1:9543"}
sandbox: {allow_weak_limits: true}  # the job's container has the limits

tenant_column: tenant_id
tables:
  tenants: {tenant_column: id}
  order_items: {through: order_id}
  countries: {shared: true}
