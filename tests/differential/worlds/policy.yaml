schemas: [public]
tenant_column: tenant_id
tables:
  notes: {through: staff_id}
  blobs: {through: staff_id}
  steps: {shared: true}
functions: [seed]
# Estimates show at once what a tenant would otherwise find by searching for a change of plan.
explain: {costs: true}
