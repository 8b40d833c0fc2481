schemas: [public]
tenant_column: org_id
tables:
  pets: {through: person_id}
  kinds: {shared: true}
  forms: {shared_when: org_id IS NULL, visible_when: "state <> 'sealed'", write: [insert, update]}
