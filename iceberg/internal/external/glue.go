package external

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"

	spec "github.com/apache/iceberg-go"
)

// Iceberg's own parameters of a table in Glue, and Serac's. Glue folds names to lower case, so nameParameter has the exact one.
const (
	typeParameter, locationParameter, previousParameter = "table_type", "metadata_location", "previous_metadata_location"
	nameParameter                                       = "serac.name"
)

// glue is AWS Glue's Data Catalog. It holds pointers to metadata files, which Serac writes.
type glue struct {
	client
	endpoint, account, region string
}

// glueTable has the fields that UpdateTable would clear if they were not sent back.
type glueTable struct {
	Name               string
	Description, Owner string `json:",omitempty"`
	TableType          string
	Parameters         map[string]string
	StorageDescriptor  map[string]any
}

func openGlue(ctx context.Context, address *url.URL, o options) (Connection, error) {
	if err := o.allow("region", "endpoint"); err != nil {
		return Connection{}, err
	}
	if _, err := strconv.ParseUint(cmp.Or(address.Host, "0"), 10, 64); err != nil || address.User != nil || address.Opaque != "" || strings.Trim(address.Path, "/") != "" {
		return Connection{}, errors.New("write the catalog as glue://?region=eu-west-1, or with an account's number as glue://123456789012?region=eu-west-1")
	}
	signature, err := newSignature(ctx, o["region"], "glue")
	if err != nil {
		return Connection{}, err
	}
	region := signature.config.Region
	usual := "https://glue." + region + ".amazonaws.com"
	if strings.HasPrefix(region, "cn-") {
		usual += ".cn"
	}
	g := &glue{
		client:   client{headers: http.Header{"Content-Type": {"application/x-amz-json-1.1"}}, login: signature},
		endpoint: cmp.Or(o["endpoint"], os.Getenv("AWS_ENDPOINT_URL_GLUE"), os.Getenv("AWS_ENDPOINT_URL"), usual), account: address.Host,
		region: region,
	}
	return Connection{Catalog: g, Identity: strings.TrimSpace("glue " + region + " " + g.account)}, nil
}

func (g *glue) Connect(ctx context.Context) error {
	if err := g.do(ctx, "GetDatabases", map[string]any{"MaxResults": 1}, nil); err != nil {
		return fmt.Errorf("open Glue in %s: %w; check the region, and that the AWS credentials may use Glue", g.region, err)
	}
	return nil
}

func (g *glue) do(ctx context.Context, action string, request map[string]any, reply any) error {
	if g.account != "" {
		request["CatalogId"] = g.account
	}
	return g.call(ctx, http.MethodPost, g.endpoint, http.Header{"X-Amz-Target": {"AWSGlue." + action}}, request, reply)
}

func folded(name Name) Name {
	return Name{strings.ToLower(name.Namespace), strings.ToLower(name.Table)}
}

func exact(name Name) string { return fmt.Sprintf("%q.%q", name.Namespace, name.Table) }

// get returns a table and the id of its version in Glue.
func (g *glue) get(ctx context.Context, name Name) (*glueTable, string, error) {
	var reply struct {
		Table struct {
			glueTable
			VersionID string
		}
	}
	err := g.do(ctx, "GetTable", map[string]any{"DatabaseName": folded(name).Namespace, "Name": folded(name).Table}, &reply)
	found := &reply.Table.glueTable
	switch holder := cmp.Or(found.Parameters[nameParameter], exact(folded(name))); {
	case err != nil:
		return nil, "", err
	case holder != exact(name):
		return nil, "", &Taken{exact(name), holder}
	case !strings.EqualFold(found.Parameters[typeParameter], "iceberg") || found.Parameters[locationParameter] == "":
		return nil, "", fmt.Errorf("%w the name %s, which belongs to a table that is not Iceberg", ErrRefused, exact(name))
	default:
		return found, reply.Table.VersionID, nil
	}
}

func (g *glue) Load(ctx context.Context, name Name) (Entry, error) {
	found, _, err := g.get(ctx, name)
	switch {
	case errors.Is(err, errNotFound):
		return Entry{}, nil
	case err != nil:
		return Entry{}, err
	default:
		return Entry{Location: found.Parameters[locationParameter]}, nil
	}
}

func (g *glue) Lookup(ctx context.Context, name Name) (Entry, error) { return g.Load(ctx, name) }

func (g *glue) Create(ctx context.Context, name Name, first Version) (Entry, error) {
	made := &glueTable{TableType: "EXTERNAL_TABLE", Parameters: map[string]string{typeParameter: "ICEBERG"}}
	made.describe(first)
	return Entry{Location: first.Location}, g.add(ctx, name, made)
}

func (t *glueTable) setName(name Name) {
	t.Name = folded(name).Table
	if delete(t.Parameters, nameParameter); name != folded(name) {
		t.Parameters[nameParameter] = exact(name)
	}
}

func (g *glue) add(ctx context.Context, name Name, t *glueTable) error {
	t.setName(name)
	database := folded(name).Namespace
	create := func() error {
		return g.do(ctx, "CreateTable", map[string]any{"DatabaseName": database, "TableInput": t}, nil)
	}
	err := create()
	if !errors.Is(err, errNotFound) {
		return err
	}
	if err := g.do(ctx, "CreateDatabase", map[string]any{"DatabaseInput": map[string]string{"Name": database}}, nil); err != nil && !errors.Is(err, ErrConflict) {
		return err
	}
	return create()
}

// update skips Glue's archive of versions, whose quota a month of batches would fill.
func (g *glue) update(ctx context.Context, name Name, t *glueTable, versionID string) error {
	return g.do(ctx, "UpdateTable", map[string]any{"DatabaseName": folded(name).Namespace, "TableInput": t, "VersionId": versionID, "SkipArchive": true}, nil)
}

func (g *glue) Commit(ctx context.Context, moves []Move) ([]Entry, error) {
	return oneByOne(moves, func(m Move) (Entry, error) {
		found, versionID, err := g.get(ctx, m.Name)
		if err != nil {
			return Entry{}, err
		}
		if found.Parameters[locationParameter] != m.From.Location {
			return Entry{}, ErrConflict
		}
		if m.To.Location != m.From.Location {
			found.Parameters[previousParameter] = m.From.Location
		}
		found.describe(m.To)
		return Entry{Location: m.To.Location}, g.update(ctx, m.Name, found, versionID)
	})
}

func (g *glue) CanRename() bool { return true }

// Rename adds the new name and drops the old, as Glue has nothing better.
func (g *glue) Rename(ctx context.Context, from, to Name) error {
	found, versionID, err := g.get(ctx, from)
	if err != nil {
		return err
	}
	if folded(from) == folded(to) {
		found.setName(to)
		return g.update(ctx, to, found, versionID)
	}
	if err := g.add(ctx, to, found); err != nil {
		return err
	}
	err = g.Drop(ctx, from)
	if errors.Is(err, ErrRefused) {
		return errors.Join(err, g.Drop(ctx, to))
	}
	return err
}

func (g *glue) Drop(ctx context.Context, name Name) error {
	if err := g.do(ctx, "DeleteTable", map[string]any{"DatabaseName": folded(name).Namespace, "Name": folded(name).Table}, nil); !errors.Is(err, errNotFound) {
		return err
	}
	return nil
}

// describe points at a version. The columns are for Glue's console and Lake Formation; engines read the metadata file.
func (t *glueTable) describe(version Version) {
	var columns []map[string]any
	for _, field := range version.Metadata.CurrentSchema().Fields() {
		columns = append(columns, map[string]any{"Name": field.Name, "Type": hiveType(field.Type), "Parameters": map[string]string{
			"iceberg.field.id": strconv.Itoa(field.ID), "iceberg.field.optional": strconv.FormatBool(!field.Required), "iceberg.field.current": "true",
		}})
	}
	described := map[string]any{}
	maps.Copy(described, t.StorageDescriptor)
	described["Location"], described["Columns"] = version.Metadata.Location(), columns
	t.Parameters[locationParameter], t.StorageDescriptor = version.Location, described
}

var hiveTypes = map[string]string{"long": "bigint", "time": "string", "uuid": "string", "timestamptz": "timestamp"}

func hiveType(kind spec.Type) string {
	if list, isList := kind.(*spec.ListType); isList {
		return "array<" + hiveType(list.Element) + ">"
	}
	return cmp.Or(hiveTypes[kind.String()], strings.ReplaceAll(kind.String(), " ", ""))
}
