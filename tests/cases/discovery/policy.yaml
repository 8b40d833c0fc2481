schemas: [public]
tenant_column: tenant_id
tables:
  kinds: {shared: true}
  tied_total: {shared: true}
functions: [doubled, span, span_multirange, stamp, tied_count, tied_default]
extensions: [citext]
