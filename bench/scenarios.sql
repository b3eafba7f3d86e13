-- Workloads for the sections that look at growth and at filters. They build on workloads.sql and take its form.
-- A procedure prepare_NAME(n) runs before the slots are made.

-- toast: one transaction of updates that leave an out-of-line value unchanged.
CREATE TABLE attachments (id int PRIMARY KEY, downloads int, content text);
ALTER TABLE attachments ALTER content SET STORAGE EXTERNAL;
CREATE PROCEDURE prepare_toast(n int) LANGUAGE sql AS $$
  INSERT INTO attachments SELECT g, 0, repeat('x', 2100) FROM generate_series(1, n) g;
$$;
CREATE PROCEDURE load_toast(n int) LANGUAGE sql AS $$
  UPDATE attachments SET downloads = downloads + 1 WHERE id <= n;
$$;

-- churn: updates of the wide table, 50 to a transaction, each with a temporary table of its own.
CREATE PROCEDURE prepare_churn(n int) LANGUAGE plpgsql AS $$
BEGIN
  CALL load_wide(2 * n);
END $$;
CREATE PROCEDURE ship_through_temporary_table(low int, n int) LANGUAGE plpgsql AS $$
BEGIN
  CREATE TEMPORARY TABLE picked ON COMMIT DROP AS SELECT generate_series(low, low + n - 1) AS id;
  UPDATE orders SET status = 'shipped' WHERE id = ANY (ARRAY(TABLE picked));
END $$;
CREATE PROCEDURE load_churn(n int) LANGUAGE plpgsql AS $$
BEGIN
  FOR batch IN 0 .. n / 50 - 1 LOOP
    CALL ship_through_temporary_table(batch * 50 + 1, 50);
    COMMIT;
  END LOOP;
END $$;

-- tables: n tables of 20 columns, and 20 rows into each.
CREATE PROCEDURE for_each_table(n int, statement text) LANGUAGE plpgsql AS $$
BEGIN
  FOR t IN 1 .. n LOOP
    EXECUTE format(statement, 'tenant_' || t);
    IF t % 100 = 0 THEN COMMIT; END IF;
  END LOOP;
END $$;
CREATE PROCEDURE prepare_tables(n int) LANGUAGE plpgsql AS $$
DECLARE
  columns text := string_agg(format('column_%s %s', c,
                                    (ARRAY['timestamptz', 'bigint', 'varchar(20)', 'numeric(12,2)'])[c % 4 + 1]), ', ')
                    FROM generate_series(1, 20) c;
BEGIN
  CALL for_each_table(n, 'CREATE TABLE %I (' || columns || ')');
END $$;
CREATE PROCEDURE load_tables(n int) LANGUAGE plpgsql AS $$
BEGIN
  CALL for_each_table(n, 'INSERT INTO %I SELECT generate_series(1, 20)');
END $$;

-- poll and many-tables: the same tables, and a transaction of one row into each.
CREATE PROCEDURE load_row_each(n int) LANGUAGE plpgsql AS $$
BEGIN
  FOR t IN 1 .. n LOOP
    EXECUTE format('INSERT INTO %I VALUES (1)', 'tenant_' || t);
    COMMIT;
  END LOOP;
END $$;

-- ignored: narrow rows, of which 10 in every 1,000 go to the one table that the readers select.
CREATE PROCEDURE prepare_ignored() LANGUAGE plpgsql AS $$
BEGIN
  CREATE TABLE watched (LIKE accounts INCLUDING ALL);
  CREATE PUBLICATION selected FOR TABLE watched;
END $$;
CREATE PROCEDURE load_ignored(n int, in_one_transaction bool) LANGUAGE plpgsql AS $$
BEGIN
  FOR low IN 1 .. n BY 1000 LOOP
    INSERT INTO accounts SELECT g, g % 97, g * 7 % 100000, '' FROM generate_series(low, low + 989) g;
    INSERT INTO watched SELECT g, g % 97, g * 7 % 100000, '' FROM generate_series(low + 990, low + 999) g;
    IF NOT in_one_transaction THEN COMMIT; END IF;
  END LOOP;
END $$;

-- documents: small updates of rows that hold a document of 64 kB, under REPLICA IDENTITY FULL.
CREATE PROCEDURE prepare_documents() LANGUAGE plpgsql AS $$
BEGIN
  CREATE TABLE articles (id int PRIMARY KEY, views int, body text);
  ALTER TABLE articles REPLICA IDENTITY FULL;
  INSERT INTO articles SELECT g, 0, (SELECT string_agg(repeat(md5(g || '.' || line), 4), '') FROM generate_series(1, 512) line)
    FROM generate_series(1, 100) g;
END $$;
CREATE PROCEDURE load_documents(n int) LANGUAGE plpgsql AS $$
BEGIN
  FOR t IN 1 .. n LOOP
    UPDATE articles SET views = views + 1 WHERE id = t % 100 + 1;
    COMMIT;
  END LOOP;
END $$;
