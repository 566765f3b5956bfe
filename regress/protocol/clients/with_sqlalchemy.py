"""Prints what SQLAlchemy reflects from the server at DATABASE_URL."""

import os

import sqlalchemy

engine = sqlalchemy.create_engine(os.environ["DATABASE_URL"].replace("postgres:", "postgresql+psycopg:", 1))
inspector = sqlalchemy.inspect(engine)
print(inspector.default_schema_name, sorted(set(inspector.get_schema_names()) - {"serac"}), inspector.has_schema("shop"), inspector.has_table("absent"))
for schema in (None, "shop"):
    names = sorted(inspector.get_table_names(schema)), inspector.get_view_names(schema)
    print(names, inspector.get_materialized_view_names(schema), inspector.get_sequence_names(schema))
    print(inspector.get_enums(schema), inspector.get_domains(schema))
    for name in names[0] + names[1]:
        for part in "columns pk_constraint unique_constraints indexes foreign_keys check_constraints table_comment".split():
            print(name, part, getattr(inspector, "get_" + part)(name, schema))
print("doubled" in inspector.get_view_definition("totals", "shop"))

metadata = sqlalchemy.MetaData()
metadata.reflect(engine, schema="shop", views=True)
orders = metadata.tables["shop.orders"]
with engine.connect() as conn:
    print(conn.execute(sqlalchemy.select(orders).where(orders.c.total > 1, orders.c.code.in_(["a", "b"])).limit(5)).all())
