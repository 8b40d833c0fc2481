"""The two-worlds comparison: only other tenants' values differ, and the tenant must not notice."""
