package setup

import (
	"context"
	"fmt"
	"slices"

	"serac/internal/pgerror"
	"serac/replication/source/postgres/internal/client"
	"serac/replication/source/postgres/internal/quote"
)

// hosting says how the settings of a server are changed. The zero value is for one that is not on a hosted service.
type hosting struct {
	// role and setting exist only on this service, and so give it away.
	role, setting string
	// console is where settings are changed. It is "" if ALTER SYSTEM does that.
	console string
	// logicalSwitch stands for wal_level = logical, where the service has its own name for that.
	logicalSwitch string
	// replicationRole stands for the attribute REPLICATION, where the service does not give that.
	replicationRole string
}

var hostedServices = []hosting{
	{
		role: "rds_superuser", setting: "rds.logical_replication", console: "the RDS or Aurora parameter group",
		logicalSwitch: "rds.logical_replication = 1", replicationRole: "rds_replication",
	},
	// AlloyDB has Cloud SQL's role too.
	{
		role: "alloydbsuperuser", setting: "alloydb.logical_decoding", console: "the AlloyDB instance's database flags",
		logicalSwitch: "alloydb.logical_decoding = on",
	},
	{
		role:          "cloudsqlsuperuser",
		setting:       "cloudsql.logical_decoding",
		console:       "the Cloud SQL instance's database flags",
		logicalSwitch: "cloudsql.logical_decoding = on",
	},
	{role: "azure_pg_admin", setting: "azure.extensions", console: "Azure's server parameters"},
	{
		role: "neon_superuser", setting: "neon.tenant_id", console: "the Neon project's settings",
		logicalSwitch: "Logical Replication to enabled",
	},
	{
		role: "supabase_admin", setting: "supautils.privileged_role",
		console: "the Supabase project's Postgres configuration",
	},
	{role: "avnadmin", console: "Aiven's advanced configuration"},
	{role: "doadmin", console: "the DigitalOcean cluster's configuration"},
	{role: "tsdbadmin", console: "the Tiger Cloud service's database parameters"},
}

const hostingQuery = `SELECT json_agg(rolname) FROM pg_roles WHERE rolname IN (%s)`

const hostingSettingsQuery = `SELECT json_object_agg(name, current_setting(name, true)) FROM unnest(ARRAY[%s]) name`

func readHosting(ctx context.Context, conn *client.Conn) (hosting, error) {
	var roleNames, roles []string
	settingNames := []string{"allow_alter_system"}
	for _, service := range hostedServices {
		roleNames = append(roleNames, service.role)
		if service.setting != "" {
			settingNames = append(settingNames, service.setting)
		}
	}
	if err := conn.Query(ctx, &roles, fmt.Sprintf(hostingQuery, quote.Texts(roleNames))); err != nil {
		return hosting{}, err
	}
	// A service may hide its settings from a reader.
	var settings map[string]string
	err := conn.Query(ctx, &settings, fmt.Sprintf(hostingSettingsQuery, quote.Texts(settingNames)))
	if err != nil && !client.HasCode(err, pgerror.InsufficientPrivilege) {
		return hosting{}, err
	}
	return recognizeHosting(roles, settings), nil
}

func recognizeHosting(roles []string, settings map[string]string) hosting {
	for _, service := range hostedServices {
		if slices.Contains(roles, service.role) || settings[service.setting] != "" {
			return service
		}
	}
	if settings["allow_alter_system"] == "off" {
		return hosting{console: "the server's configuration, which ALTER SYSTEM may not change"}
	}
	return hosting{}
}

// setAndRestart changes a setting that is only read at the start.
func (h hosting) setAndRestart(setting string, value any) remedy {
	if h.console != "" {
		return advise("Set %s = %v in %s, and restart the publisher.", setting, value, h.console)
	}
	statement := fmt.Sprintf("ALTER SYSTEM SET %s = %v", setting, value)
	return remedy{
		fix:  statement + "; -- and restart the publisher. A hosted service has this setting in its console.",
		hint: "Run " + statement + " there, and restart it.",
	}
}

// setAndReload changes a setting that needs no restart.
func (h hosting) setAndReload(setting, value string) remedy {
	if h.console != "" {
		return advise("Set %s = %s in %s.", setting, value, h.console)
	}
	return runOnPublisher(fmt.Sprintf("ALTER SYSTEM SET %s = %s; SELECT pg_reload_conf()", setting, value))
}

func (h hosting) enableDecoding() remedy {
	if h.logicalSwitch != "" {
		return advise("Set %s in %s, and restart the publisher.", h.logicalSwitch, h.console)
	}
	return h.setAndRestart("wal_level", "logical")
}

func (h hosting) allowReplication(role string) remedy {
	if h.replicationRole != "" {
		return runOnPublisher("GRANT " + h.replicationRole + " TO " + quote.Name(role))
	}
	return runOnPublisher("ALTER ROLE " + quote.Name(role) + " REPLICATION")
}
