package system

import (
	"context"
	"math"
	"os"
	"regexp"
	"strings"
	"time"

	"serac/internal/pgerror"
	"serac/replication"
	"serac/sql/internal/access"
)

const subscriptionClassOID int64 = 6100

// subscriptionContents has the relations with rows for each subscription, by schema and name.
var subscriptionContents = map[string]func(*Catalog, replication.Summary) []record{
	"pg_catalog.pg_subscription": (*Catalog).subscriptionRow, "pg_catalog.pg_subscription_rel": (*Catalog).subscribedTables,
	"pg_catalog.pg_stat_subscription": (*Catalog).workerRow, "pg_catalog.pg_stat_subscription_stats": (*Catalog).failureRow,
	"pg_catalog.pg_description": (*Catalog).commentRow, "serac.subscriptions": (*Catalog).stateRow, "serac.tables": (*Catalog).replicaRows,
	"serac.subscription_options": (*Catalog).optionRows,
}

func (c *Catalog) subscriptionRows(ctx context.Context, relation string) (records []record, err error) {
	summaries, err := c.launcher.List(ctx)
	if relation == "serac.subscriptions" {
		c.launcher.Measure(ctx, summaries)
	}
	for _, sub := range summaries {
		records = append(records, subscriptionContents[relation](c, sub)...)
	}
	return records, err
}

func subscriptionOID(sub replication.Summary) int64 { return oids{}.assign("subscription", sub.ID) }

var lsnPadding = regexp.MustCompile(`\b0+\B`)

// lsn prints a position as pg_lsn does.
func lsn[Position ~string](position Position) any {
	return orNull(lsnPadding.ReplaceAllString(string(position), ""))
}

func moment(at time.Time) any { return choose[any](at.IsZero(), nil, at.UnixMicro()) }

func (c *Catalog) subscriptionRow(sub replication.Summary) []record {
	o := sub.Options
	return []record{{
		"oid": subscriptionOID(sub), "subdbid": databaseOID, "subskiplsn": choose(sub.Skip == "", "0/0", lsn(sub.Skip)), "subname": sub.Name,
		"subowner": int64(access.ParseID(sub.Owner)), "subenabled": sub.Enabled, "subbinary": o.Binary, "substream": map[string]string{"off": "f", "on": "t", "parallel": "p"}[o.Streaming],
		"subtwophasestate": choose(o.TwoPhase, "p", "d"), "subdisableonerr": o.DisableOnError, "subpasswordrequired": o.PasswordRequired,
		"subrunasowner": o.RunAsOwner, "subfailover": o.Failover, "subconninfo": sub.Connection, "subslotname": orNull(o.Slot),
		"subsynccommit": o.SynchronousCommit, "subpublications": list(sub.Publications), "suborigin": choose(o.LocalOnly, "none", "any"),
	}}
}

func (c *Catalog) commentRow(sub replication.Summary) []record {
	return choose(sub.Comment == "", nil, []record{{"objoid": subscriptionOID(sub), "classoid": subscriptionClassOID, "description": sub.Comment}})
}

// objectDescription knows the comments on subscriptions, which are the only ones.
func (c *Catalog) objectDescription(ctx context.Context) (function, error) {
	comments, err := c.subscriptionRows(ctx, "pg_catalog.pg_description")
	return function{"(oid) text; (oid,name) text", func(_ *Catalog, args []any) (any, error) {
		for _, r := range comments {
			if r["objoid"] == args[0] && (len(args) == 1 || args[1] == "pg_subscription") {
				return r["description"], nil
			}
		}
		return nil, nil
	}}, err
}

func (c *Catalog) subscribedTables(sub replication.Summary) (records []record) {
	for _, table := range sub.Tables {
		state := "r"
		if copied, exists := sub.Copy(table); table.AwaitsCopy() || table.ShownState() == "copying" {
			state = choose(!exists || copied.Queued, "i", choose(copied.Done, "f", "d"))
		}
		if class := c.classByName[table.Target]; class != nil {
			records = append(records, record{"srsubid": subscriptionOID(sub), "srrelid": class.oid, "srsubstate": state})
		}
	}
	return records
}

func (c *Catalog) workerRow(sub replication.Summary) []record {
	records := []record{{"subid": subscriptionOID(sub), "subname": sub.Name}}
	progress := sub.Progress
	if !progress.Connected {
		return records
	}
	pid := int64(os.Getpid())
	records[0] = record{
		"subid": subscriptionOID(sub), "subname": sub.Name, "worker_type": "apply", "pid": pid, "received_lsn": lsn(progress.Received),
		"last_msg_receipt_time": moment(progress.ReceivedAt), "latest_end_lsn": lsn(sub.Committed), "latest_end_time": moment(progress.CommittedAt),
	}
	for _, table := range sub.Tables {
		if copied, exists := sub.Copy(table); exists && !copied.Queued && !copied.Done && c.classByName[table.Target] != nil {
			records = append(records, record{
				"subid": subscriptionOID(sub), "subname": sub.Name, "worker_type": "table synchronization", "pid": pid, "relid": c.classByName[table.Target].oid,
			})
		}
	}
	return records
}

func (c *Catalog) failureRow(sub replication.Summary) []record {
	// Nobody else writes to a replica, so most conflicts cannot arise.
	const none int64 = 0
	return []record{{
		"subid": subscriptionOID(sub), "subname": sub.Name, "apply_error_count": sub.Failures.WhileApplying, "sync_error_count": sub.Failures.WhileCopying,
		"confl_update_missing": sub.Progress.MissedUpdates, "confl_delete_missing": sub.Progress.MissedDeletes, "confl_insert_exists": none,
		"confl_update_origin_differs": none, "confl_update_exists": none, "confl_delete_origin_differs": none, "confl_multiple_unique_conflicts": none,
	}}
}

func tenths(value float64) float64 { return math.Round(value*10) / 10 }

func (c *Catalog) stateRow(sub replication.Summary) []record {
	progress := sub.Progress
	r := record{
		"subscription_name": sub.Name, "state": string(sub.State), "received_position": lsn(progress.Received), "committed_position": lsn(sub.Committed),
		"last_commit_time": moment(progress.CommittedAt), "staged_bytes": progress.StagedBytes, "last_error_time": moment(sub.Failures.LastAt),
		"server": orNull(sub.Server),
	}
	if c.access.SeesErrorsOf(c.scope.Role, sub.Owner) {
		r["last_error"] = orNull(sub.Failures.Last)
		r["waiting_for"] = orNull(sub.Wait())
	}
	if lag, known := sub.Lag(); known {
		r["lag_seconds"] = tenths(lag.Seconds())
	}
	if sub.Backlog != nil {
		r["lag_bytes"], r["wal_retained_bytes"] = sub.Backlog.BehindBytes, sub.Backlog.RetainedBytes
	}
	return []record{r}
}

func (c *Catalog) replicaRows(sub replication.Summary) (records []record) {
	seesErrors := c.access.SeesErrorsOf(c.scope.Role, sub.Owner)
	for _, table := range sub.Tables {
		r := record{
			"subscription_name": sub.Name, "schema_name": table.Target.Namespace, "table_name": table.Target.Table, "source_schema": table.Source.Schema,
			"source_table": table.Source.Name, "state": table.ShownState(), "partial": table.Source.Partial,
		}
		if trouble := table.Trouble(); trouble != nil && seesErrors {
			r["error"] = trouble.Explained()
		}
		if seesErrors {
			r["waiting_for"] = orNull(sub.TableWait(table))
		}
		if lag, known := sub.TableLag(table); known {
			r["lag_seconds"] = tenths(lag.Seconds())
		}
		if copied, exists := sub.Copy(table); exists {
			fraction, hasFraction := copied.Fraction()
			left, hasLeft := copied.TimeLeft()
			r["rows_copied"], r["copy_percent"] = copied.Rows, choose[any](hasFraction, tenths(100*fraction), nil)
			r["copy_seconds_left"] = choose[any](hasLeft, tenths(left.Seconds()), nil)
		}
		if class := c.classByName[table.Target]; class != nil && class.stored != nil && class.stored.Iceberg != nil {
			totals := class.stored.Iceberg.Totals()
			r["rows"], r["data_files"], r["delete_files"] = totals.Rows, totals.DataFiles, totals.DeleteFiles
			r["metadata_location"] = class.stored.Iceberg.MetadataLocation()
		}
		records = append(records, r)
	}
	for _, table := range sub.LeftOut {
		records = append(records, record{
			"subscription_name": sub.Name, "schema_name": table.Target.Namespace, "table_name": table.Target.Table,
			"source_schema": table.SourceSchema, "source_table": table.SourceTable, "state": replication.LeftOutState,
			"error": choose[any](seesErrors, table.Reason.Explained(), nil),
		})
	}
	return records
}

// check is serac.check.
func (c *Catalog) check(ctx context.Context, arguments []any) (records []record, err error) {
	if len(arguments) != 2 || arguments[0] == nil || arguments[1] == nil {
		return nil, pgerror.New(pgerror.UndefinedFunction, "serac.check takes a connection string and a publication").
			WithHint("Write SELECT * FROM serac.check('postgres://…', 'name').")
	}
	if err := c.scope.Access().CheckMaySubscribe(c.scope.Role); err != nil {
		return nil, err
	}
	findings, err := c.launcher.Check(ctx, c.scope.Role.String(), argument[string](arguments, 0), argument[string](arguments, 1))
	for _, f := range findings {
		records = append(records, record{
			"severity": choose(f.Fatal, "error", "warning"), "object": f.Object, "problem": strings.TrimSpace(f.Report.Message + ". " + f.Report.Detail), "fix": orNull(f.Fix),
		})
	}
	return records, err
}

// verify is serac.verify.
func (c *Catalog) verify(ctx context.Context, arguments []any) (records []record, err error) {
	if len(arguments) != 1 || arguments[0] == nil {
		return nil, pgerror.New(pgerror.UndefinedFunction, "serac.verify takes the name of a subscription").WithHint("Write SELECT * FROM serac.verify('name').")
	}
	verdicts, err := c.launcher.Verify(ctx, argument[string](arguments, 0), func(settings replication.Settings) error {
		return c.scope.Access().CheckOwnsSubscription(c.scope.Role, settings.Owner, settings.Name)
	})
	for _, v := range verdicts {
		r := record{"schema_name": v.Target.Namespace, "table_name": v.Target.Table, "matches": v.Matches, "differing_keys": list([]string{})}
		if v.SourceRows >= 0 {
			r["source_rows"], r["replica_rows"] = v.SourceRows, v.ReplicaRows
		}
		// The keys are values of the table.
		if table, _ := c.scope.Load(ctx, v.Target); table != nil && c.scope.CheckRelation(access.Select, table) == nil {
			r["differing_keys"] = list(v.Keys)
		}
		records = append(records, r)
	}
	return records, err
}
