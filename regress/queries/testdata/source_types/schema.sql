-- The database's default collation is ICU's en-US.
CREATE EXTENSION citext;
CREATE SCHEMA other;
CREATE COLLATION nocase (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
CREATE COLLATION other.noaccent (provider = icu, locale = 'und-u-ks-level1-ka-shifted', deterministic = false);
CREATE COLLATION natural_order (provider = icu, locale = 'en-u-kn-true-kf-upper');
CREATE COLLATION phonebook (provider = icu, locale = 'de@collation=phonebook');
CREATE COLLATION z_first (provider = icu, locale = 'und', rules = '&[before 1]a < z');
CREATE DOMAIN swedish AS text COLLATE "sv-SE-x-icu";
CREATE DOMAIN cents AS bigint;
CREATE DOMAIN address AS citext;
CREATE TYPE status AS ENUM ('new', 'paid', 'shipped');
ALTER TYPE status ADD VALUE 'draft' BEFORE 'new';
ALTER TYPE status ADD VALUE 'it''s, "odd"' AFTER 'paid';
ALTER TYPE status ADD VALUE '';
CREATE TYPE other."Size" AS ENUM ('small', 'medium', 'large');

CREATE TABLE words (id int PRIMARY KEY, w text, v varchar(20), c char(12), bytes text COLLATE "C", ci text COLLATE nocase,
  cic char(12) COLLATE nocase, loose text COLLATE other.noaccent, nat text COLLATE natural_order, de text COLLATE phonebook, sv swedish,
  nb text COLLATE "nb-NO-x-icu", tr text COLLATE "tr-x-icu", z text COLLATE z_first, nm name, ws text[], cis text[] COLLATE nocase,
  doc jsonb, mail citext, home address);
INSERT INTO words SELECT id, w, w, w, w, w, w, w, w, w, w, w, w, w, w, ARRAY[w, 'x'], ARRAY[w], jsonb_build_object('w', w), w, w
  FROM unnest(ARRAY['alice', 'Bob', 'bob', 'BOB', 'Émile', 'emile', E'E\u0301mile', 'zoe', 'Zack', 'de Vries', 'deVries', 'Ångström', 'O''Neil', '_x',
    'a10', 'a2', 'A2', 'Müller', 'Mueller', 'Muffin', 'straße', 'STRASSE', 'İzmir', 'Isparta', 'ıslak', 'ΟΔΟΣ', 'ø', 'aa', '', ' ', '10', '9', '東京',
    E'so\u00ADft', 'soft', '1st 2nd', 'a.b c_d', NULL]) WITH ORDINALITY t (w, id);

CREATE TABLE orders (id int PRIMARY KEY, s status, history status[], size other."Size", fee cents);
INSERT INTO orders SELECT i, (enum_range(NULL::status))[i % 7], (enum_range(NULL::status))[i % 5:i % 7], (enum_range(NULL::other."Size"))[1 + i % 3], i
  FROM generate_series(1, 40) i;

CREATE TABLE periods (id int PRIMARY KEY, d date, ts timestamp, tz timestamptz, ds date[], tm time, never date);
INSERT INTO periods VALUES (1, 'infinity', 'infinity', 'infinity', '{2020-01-01,infinity,NULL}', '24:00', '9999-12-31'),
  (2, '-infinity', '-infinity', '-infinity', '{-infinity}', '23:59:59.999999', '0001-01-01'),
  (3, '2024-02-29', '2024-02-29 12:00', '2024-02-29 12:00Z', '{9999-12-31}', '12:00', NULL),
  (4, '9999-12-31', '9999-12-31 23:59:59.999999', '9999-12-31 23:59:59.999999Z', '{}', NULL, NULL),
  (5, '0001-01-01', '0001-01-01', '0001-01-01 00:00Z', NULL, NULL, NULL),
  (6, '12000-01-01', '12000-01-01', '0044-03-15 00:00Z BC', NULL, NULL, NULL),
  (7, NULL, NULL, NULL, NULL, NULL, NULL);
CREATE TABLE versions (code text, since timestamptz, until timestamptz, PRIMARY KEY (code, since));
INSERT INTO versions VALUES ('a', '-infinity', '2020-01-01Z'), ('a', '2020-01-01Z', 'infinity'), ('b"/', '2020-01-01 10:00:00.5Z', 'infinity'),
  ('b"/', '2021-01-01Z', '9999-12-31 23:59:59.999999Z');
CREATE TABLE parts (id int PRIMARY KEY, w text, s status, d date, during tstzrange) PARTITION BY LIST (id);
CREATE TABLE part_1 PARTITION OF parts FOR VALUES IN (1);
CREATE TABLE part_2 PARTITION OF parts FOR VALUES IN (2);
INSERT INTO parts VALUES (1, 'a', 'new', 'infinity', '[2024-07-01Z,infinity)'), (2, 'B', 'draft', '9999-12-31', '(0044-03-15 00:00Z BC,2024-01-01Z]');
CREATE TABLE keyless (until date);
INSERT INTO keyless VALUES ('infinity'), ('0001-01-01'), ('2020-01-01');
