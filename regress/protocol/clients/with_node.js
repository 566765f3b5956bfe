// Prints what node-postgres gets from the server at DATABASE_URL.
const { Client } = require("pg");

async function connect() {
  const client = new Client({ connectionString: process.env.DATABASE_URL });
  await client.connect();
  return client;
}

async function main() {
  const client = await connect();
  const text = "SELECT * FROM shop.orders WHERE id = ANY ($1) AND coalesce(total, 0) < $2 AND coalesce(placed, $3) > $4 ORDER BY id";
  const values = [[1, 2], 99.5, new Date("2030-01-01T00:00Z"), "2020-01-01"];
  for (const name of [undefined, "named", "named"]) {
    console.log(JSON.stringify((await client.query({ name, text, values })).rows));
  }
  // The driver reads only a few types in binary.
  console.log((await client.query({ text: "SELECT id::int, paid, note FROM shop.orders WHERE id = $1", values: [1], binary: true })).rows);

  await client.query("BEGIN");
  console.log((await client.query("INSERT INTO notes (id, author) VALUES ($1, $2) RETURNING *", [1, "a"])).rows);
  await client.query("ROLLBACK");

  await client.query("SELECT 1 / (id - 1) FROM shop.orders").then(console.log, (error) => console.log(error.code));
  const endless = client.query(process.env.ENDLESS).then(console.log, (error) => console.log(error.code));
  const cancelling = setInterval(() => new Client({ connectionString: process.env.DATABASE_URL }).cancel(client, client._getActiveQuery()), 500);
  await endless;
  clearInterval(cancelling);
  await client.end();
}

main();
