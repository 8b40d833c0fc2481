tenant: 7

rows:
  forms: (org_id = 7 OR org_id IS NULL) AND state <> 'sealed'
  people: org_id = 7
  pets: person_id IN (SELECT id FROM people WHERE org_id = 7)

defaults:
  forms: org_id
  people: org_id
