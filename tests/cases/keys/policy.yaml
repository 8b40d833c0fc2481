schemas: [public]
tenant_column: org_id
tables:
  tickets: {through: project_id}
  lines: {through: project_id}
  loans: {through: asset_id}
  visits: {accept: [late_visits_folder_id_fkey]}
  units: {shared: true}
  project_ids: {shared: true}
functions: [folder_ids]
