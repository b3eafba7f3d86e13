-- Workloads in which the work is in the catalog. Each writes n transactions of one row, to its
-- tables in turn. They build on scenarios.sql and take its form.

-- The columns of every table here but money's. It has no TOAST table, so it is quick to copy.
CREATE TABLE pattern (
  id bigint PRIMARY KEY, part int, name varchar(40) DEFAULT 'a name', amount numeric(12,2) DEFAULT 9.99,
  is_open bool DEFAULT true, at timestamptz DEFAULT '2026-01-01 00:00+00');

-- roles: after every 100 transactions comes a new role, its grant to another, or a grant to it.
CREATE PROCEDURE prepare_roles(tables int) LANGUAGE plpgsql AS $$
BEGIN
  CALL for_each_table(tables, 'CREATE TABLE %I (LIKE pattern INCLUDING ALL)');
END $$;
CREATE PROCEDURE load_roles(n int, tables int) LANGUAGE plpgsql AS $$
DECLARE
  statements text[] := ARRAY['CREATE ROLE %I', 'GRANT pg_monitor TO %I', 'GRANT USAGE ON SCHEMA public TO %I'];
BEGIN
  FOR t IN 0 .. n - 1 LOOP
    IF t % 100 = 0 THEN
      -- Roles outlive the database, so they are named after it.
      EXECUTE format(statements[t / 100 % 3 + 1], current_database() || '_' || t / 300);
      COMMIT;
    END IF;
    EXECUTE format('INSERT INTO %I VALUES ($1)', 'tenant_' || t % tables + 1) USING t;
    COMMIT;
  END LOOP;
END $$;

-- schemas: each has a table, and after every 100 transactions there is one more.
CREATE PROCEDURE prepare_schemas(tables int) LANGUAGE plpgsql AS $$
BEGIN
  CALL for_each_table(tables, 'CREATE SCHEMA %I CREATE TABLE items (LIKE public.pattern INCLUDING ALL)');
END $$;
CREATE PROCEDURE load_schemas(n int, tables int) LANGUAGE plpgsql AS $$
BEGIN
  FOR t IN 0 .. n - 1 LOOP
    IF t % 100 = 0 THEN
      EXECUTE format('CREATE SCHEMA %I CREATE TABLE items (LIKE public.pattern INCLUDING ALL)', 'new_' || t);
      COMMIT;
    END IF;
    EXECUTE format('INSERT INTO %I.items VALUES ($1)', 'tenant_' || t % tables + 1) USING t;
    COMMIT;
  END LOOP;
END $$;

CREATE PROCEDURE create_root(root text) LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE format('CREATE TABLE %I (LIKE pattern INCLUDING DEFAULTS) PARTITION BY LIST (part)', root);
END $$;
CREATE PROCEDURE attach_partitions(root text, low int, high int) LANGUAGE plpgsql AS $$
BEGIN
  FOR part IN low .. high LOOP
    EXECUTE format('CREATE TABLE %I (LIKE pattern INCLUDING DEFAULTS)', root || '_' || part);
    EXECUTE format('ALTER TABLE %I ATTACH PARTITION %I FOR VALUES IN (%s)', root, root || '_' || part, part);
    COMMIT;
  END LOOP;
END $$;

-- partitions: those of one root, and after every 100 transactions one more is attached.
CREATE PROCEDURE prepare_partitions(tables int) LANGUAGE plpgsql AS $$
BEGIN
  CALL create_root('events');
  CALL attach_partitions('events', 0, tables - 1);
  CREATE PUBLICATION root FOR TABLE events WITH (publish_via_partition_root);
END $$;
CREATE PROCEDURE load_partitions(n int, tables int) LANGUAGE plpgsql AS $$
BEGIN
  FOR t IN 0 .. n - 1 LOOP
    IF t % 100 = 0 THEN CALL attach_partitions('events', tables + t, tables + t); END IF;
    INSERT INTO events VALUES (t, t % tables);
    COMMIT;
  END LOOP;
END $$;

-- roots: partitions under two roots, whose OIDs are so far apart modulo 61. At a distance of 0 they
-- would share a place in a table of that size.
CREATE PROCEDURE prepare_roots(tables int, oid_distance int) LANGUAGE plpgsql AS $$
BEGIN
  CALL create_root('east');
  LOOP
    CALL create_root('west');
    EXIT WHEN (to_regclass('west')::oid::bigint - to_regclass('east')::oid::bigint) % 61 = oid_distance;
    DROP TABLE west;
  END LOOP;
  CALL attach_partitions('east', 0, (tables - 1) / 2);
  CALL attach_partitions('west', 0, (tables - 1) / 2);
END $$;
CREATE PROCEDURE load_roots(n int, tables int) LANGUAGE plpgsql AS $$
BEGIN
  FOR t IN 0 .. n / 2 - 1 LOOP
    INSERT INTO east VALUES (t, t % ((tables + 1) / 2));
    COMMIT;
    INSERT INTO west VALUES (t, t % ((tables + 1) / 2));
    COMMIT;
  END LOOP;
END $$;

-- money: one table, with types that the server's own functions write.
CREATE PROCEDURE prepare_money() LANGUAGE plpgsql AS $$
BEGIN
  CREATE TABLE payments (id int PRIMARY KEY, amount money, client inet);
END $$;
CREATE PROCEDURE load_money(n int) LANGUAGE plpgsql AS $$
BEGIN
  FOR t IN 1 .. n LOOP
    INSERT INTO payments VALUES (t, t / 100.0, inet '10.0.0.0' + t);
    COMMIT;
  END LOOP;
END $$;

-- ddl: each transaction also changes a default, in one of the first tables.
CREATE PROCEDURE load_ddl(n int, tables int) LANGUAGE plpgsql AS $$
BEGIN
  FOR t IN 0 .. n - 1 LOOP
    EXECUTE format('ALTER TABLE %I ALTER part SET DEFAULT %s', 'tenant_' || t % least(tables, 100) + 1, t);
    EXECUTE format('INSERT INTO %I VALUES ($1)', 'tenant_' || t % least(tables, 100) + 1) USING t;
    COMMIT;
  END LOOP;
END $$;

-- temporary: each takes its row from a temporary table.
CREATE PROCEDURE load_temporary(n int) LANGUAGE plpgsql AS $$
BEGIN
  FOR t IN 1 .. n LOOP
    CREATE TEMPORARY TABLE staged ON COMMIT DROP AS SELECT t AS id;
    INSERT INTO tenant_1 TABLE staged;
    COMMIT;
  END LOOP;
END $$;
