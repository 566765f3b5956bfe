-- Changes 1% of every table but nation and region, spread over all its files. Postgres and DuckDB both run this.
UPDATE supplier SET s_acctbal = s_acctbal + 100.01 WHERE s_suppkey % 100 = 0;
UPDATE customer SET c_acctbal = c_acctbal + 100.01 WHERE c_custkey % 100 = 0;
UPDATE part SET p_size = p_size % 50 + 1 WHERE p_partkey % 100 = 0;
UPDATE partsupp SET ps_availqty = ps_availqty + 7 WHERE ps_partkey % 100 = 1;

-- Of each 397 orders, two are updated, one is deleted and one is inserted. Order keys have gaps, hence the prime.
UPDATE orders SET o_totalprice = o_totalprice + 10.01, o_orderpriority = '2-HIGH' WHERE o_orderkey % 397 IN (0, 200);
UPDATE lineitem SET l_quantity = l_quantity + 1, l_extendedprice = l_extendedprice + 10.01 WHERE l_orderkey % 397 IN (0, 200);
DELETE FROM orders WHERE o_orderkey % 397 = 100;
DELETE FROM lineitem WHERE l_orderkey % 397 = 100;
-- The generator uses only the first 8 of each 32 keys. The new date keeps a copy from tying with its original.
INSERT INTO orders
  SELECT o_orderkey + 8, o_custkey, o_orderstatus, o_totalprice, o_orderdate - 1, o_orderpriority, o_clerk, o_shippriority, o_comment
  FROM orders WHERE o_orderkey % 397 = 300;
INSERT INTO lineitem
  SELECT l_orderkey + 8, l_partkey, l_suppkey, l_linenumber, l_quantity, l_extendedprice, l_discount, l_tax, l_returnflag, l_linestatus,
    l_shipdate, l_commitdate, l_receiptdate, l_shipinstruct, l_shipmode, l_comment
  FROM lineitem WHERE l_orderkey % 397 = 300;
