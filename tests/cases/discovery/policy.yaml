schemas: [public]
tenant_column: tenant_id
tables:
  kinds: {shared: true}
  tied_total: {shared: true}
functions: [doubled, stamp, tied_count, tied_default]
extensions: [citext]
