schemas: [public]
tenant_column: org_id
tables:
  pets: {through: person_id}
  kinds: {shared: true}
