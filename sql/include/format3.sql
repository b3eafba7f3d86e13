\set ECHO none
-- After setup.sql: short ways to read format 3.

-- Every message. What differs from run to run is replaced by constants of the same form.
CREATE FUNCTION records(VARIADIC options text[] DEFAULT '{}') RETURNS SETOF text LANGUAGE sql AS $$
  SELECT regexp_replace(regexp_replace(regexp_replace(regexp_replace(data,
    '"xid":[0-9]+', '"xid":999', 'g'),
    'lsn":"[0-9A-F]+/[0-9A-F]+"', 'lsn":"9/9"', 'g'),
    '"timestamp":"[0-9-]{10}T[0-9:]{8}([.][0-9]+)?', '"timestamp":"2000-01-01T00:00:00', 'g'),
    'oid":[0-9]{5,}', 'oid":99999', 'g')
  FROM public.peek(VARIADIC '{format-version, 3}' || options) data
$$;

-- The same without B, R and C.
CREATE FUNCTION format3(VARIADIC options text[] DEFAULT '{}') RETURNS SETOF text LANGUAGE sql AS $$
  SELECT data FROM public.records(VARIADIC options) data WHERE data !~ '^."action":"[BRC]"'
$$;

-- For each record but B and C its action and table, and for R a summary of the rest.
CREATE FUNCTION story(VARIADIC options text[] DEFAULT '{}') RETURNS SETOF text LANGUAGE sql AS $$
  SELECT concat_ws(' ', r->>'action', (r->>'schema') || '.' || (r->>'table'), r->'tables',
    CASE r->>'action' WHEN 'R' THEN concat_ws(' ',
      r->>'identity', 'key', r->'key', 'pk', r->'pk', 'partial ' || (r->>'partial'),
      (SELECT '(' || string_agg(concat_ws(' ', c->>'position', c->>'name', c->>'type',
                                CASE c->>'optional' WHEN 'false' THEN 'not null' END,
                                'default ' || (c->>'default'), c->>'generated',
                                'missing ' || (c->'missing')::text), ', ') || ')'
       FROM json_array_elements(r->'columns') c)) END)
  FROM public.records(VARIADIC options) data, CAST(data AS json) r
  WHERE r->>'action' NOT IN ('B', 'C')
$$;
\set ECHO all
