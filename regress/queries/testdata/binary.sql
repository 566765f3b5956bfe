-- These are compared in binary format.
SELECT * FROM vals
SELECT id, s, i, l, wide, tiny, loose, day, ts, span FROM edges
SELECT coarse, fine, huge, m, r, bits, ip, ips, mac, pt, grid, o, cents, looses, ids, spans, moments, smalls, docs, blobs, nm FROM odd
SELECT sum(total), avg(total), count(*), 10000::numeric, 0.00001 FROM orders
