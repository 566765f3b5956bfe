package external

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	spec "github.com/apache/iceberg-go"
	"github.com/aws/aws-sdk-go-v2/aws"
	awsglue "github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"
)

// The parameters of a table in Glue.
const (
	typeParameter     = "table_type"
	locationParameter = "metadata_location"
	previousParameter = "previous_metadata_location"
	// nameParameter is Serac's own. It has the exact name, if Glue has folded that to lower case.
	nameParameter = "serac.name"
)

// glue is AWS Glue's Data Catalog. It holds pointers to metadata files, which Serac writes.
type glue struct {
	api     *awsglue.Client
	retrier retrier
	region  string
	// catalogID is the number of an account, or nil for that of the credentials.
	catalogID *string
}

func (g *glue) Connect(ctx context.Context) error {
	input := &awsglue.GetDatabasesInput{CatalogId: g.catalogID, MaxResults: aws.Int32(1)}
	if _, err := readGlue(ctx, g, g.api.GetDatabases, input); err != nil {
		return fmt.Errorf("open Glue in %s: %w; check the region, and that the AWS credentials may use Glue",
			g.region, err)
	}
	return nil
}

func folded(name Name) Name {
	return Name{Namespace: strings.ToLower(name.Namespace), Table: strings.ToLower(name.Table)}
}

func exact(name Name) string { return fmt.Sprintf("%q.%q", name.Namespace, name.Table) }

// get returns a table as it would be written back, and the id of its version in Glue.
func (g *glue) get(ctx context.Context, name Name) (_ *types.TableInput, versionID string, _ error) {
	stored := folded(name)
	input := &awsglue.GetTableInput{CatalogId: g.catalogID, DatabaseName: &stored.Namespace, Name: &stored.Table}
	reply, err := readGlue(ctx, g, g.api.GetTable, input)
	if err != nil {
		return nil, "", err
	}
	found := reply.Table
	if found == nil {
		return nil, "", errNotGlue
	}
	holder := cmp.Or(found.Parameters[nameParameter], exact(stored))
	if holder != exact(name) {
		return nil, "", &Taken{name: exact(name), holder: holder}
	}
	if !strings.EqualFold(found.Parameters[typeParameter], "iceberg") || found.Parameters[locationParameter] == "" {
		return nil, "", fmt.Errorf("%w the name %s, which belongs to a table that is not Iceberg",
			ErrRefused, exact(name))
	}
	// UpdateTable clears the fields that are not sent back.
	table := &types.TableInput{
		Name:              &stored.Table,
		Description:       nilIfEmpty(aws.ToString(found.Description)),
		Owner:             nilIfEmpty(aws.ToString(found.Owner)),
		TableType:         found.TableType,
		Parameters:        found.Parameters,
		StorageDescriptor: found.StorageDescriptor,
	}
	return table, aws.ToString(found.VersionId), nil
}

func (g *glue) Load(ctx context.Context, name Name) (Entry, error) {
	table, _, err := g.get(ctx, name)
	if errors.Is(err, errNotFound) {
		return Entry{}, nil
	}
	if err != nil {
		return Entry{}, err
	}
	return Entry{Location: table.Parameters[locationParameter]}, nil
}

func (g *glue) Lookup(ctx context.Context, name Name) (Entry, error) { return g.Load(ctx, name) }

func (g *glue) Create(ctx context.Context, name Name, first Version) (Entry, error) {
	table := &types.TableInput{
		TableType:  aws.String("EXTERNAL_TABLE"),
		Parameters: map[string]string{typeParameter: "ICEBERG"},
	}
	setGlueVersion(table, first)
	return Entry{Location: first.Location}, g.add(ctx, name, table)
}

// add creates a table, and its database if that is missing.
func (g *glue) add(ctx context.Context, name Name, table *types.TableInput) error {
	setGlueName(table, name)
	database := aws.String(folded(name).Namespace)
	newTable := &awsglue.CreateTableInput{CatalogId: g.catalogID, DatabaseName: database, TableInput: table}
	err := writeGlue(ctx, g, g.api.CreateTable, newTable)
	if !errors.Is(err, errNotFound) {
		return err
	}
	newDatabase := &awsglue.CreateDatabaseInput{
		CatalogId:     g.catalogID,
		DatabaseInput: &types.DatabaseInput{Name: database},
	}
	err = writeGlue(ctx, g, g.api.CreateDatabase, newDatabase)
	if err != nil && !errors.Is(err, ErrConflict) {
		return err
	}
	return writeGlue(ctx, g, g.api.CreateTable, newTable)
}

// update fails with ErrConflict unless the table is still at that version in Glue.
func (g *glue) update(ctx context.Context, name Name, table *types.TableInput, versionID string) error {
	return writeGlue(ctx, g, g.api.UpdateTable, &awsglue.UpdateTableInput{
		CatalogId:    g.catalogID,
		DatabaseName: aws.String(folded(name).Namespace),
		TableInput:   table,
		VersionId:    &versionID,
		// A month of batches would fill the quota of Glue's archive of versions.
		SkipArchive: aws.Bool(true),
	})
}

func (g *glue) Commit(ctx context.Context, moves []Move) ([]Entry, error) {
	return oneByOne(moves, func(m Move) (Entry, error) {
		table, versionID, err := g.get(ctx, m.Name)
		if err != nil {
			return Entry{}, err
		}
		if table.Parameters[locationParameter] != m.From.Location {
			return Entry{}, ErrConflict
		}
		if m.To.Location != m.From.Location {
			table.Parameters[previousParameter] = m.From.Location
		}
		setGlueVersion(table, m.To)
		return Entry{Location: m.To.Location}, g.update(ctx, m.Name, table, versionID)
	})
}

func (g *glue) CanRename() bool { return true }

// Rename adds the new name and drops the old, as Glue has nothing better.
func (g *glue) Rename(ctx context.Context, from, to Name) error {
	table, versionID, err := g.get(ctx, from)
	if err != nil {
		return err
	}
	if folded(from) == folded(to) {
		setGlueName(table, to)
		return g.update(ctx, to, table, versionID)
	}
	if err := g.add(ctx, to, table); err != nil {
		return err
	}
	err = g.Drop(ctx, from)
	if errors.Is(err, ErrRefused) {
		return errors.Join(err, g.Drop(ctx, to))
	}
	return err
}

func (g *glue) Drop(ctx context.Context, name Name) error {
	stored := folded(name)
	input := &awsglue.DeleteTableInput{CatalogId: g.catalogID, DatabaseName: &stored.Namespace, Name: &stored.Table}
	err := writeGlue(ctx, g, g.api.DeleteTable, input)
	if errors.Is(err, errNotFound) {
		return nil
	}
	return err
}

func setGlueName(table *types.TableInput, name Name) {
	table.Name = aws.String(folded(name).Table)
	if name == folded(name) {
		delete(table.Parameters, nameParameter)
	} else {
		table.Parameters[nameParameter] = exact(name)
	}
}

// setGlueVersion points a table at a metadata file. Engines read that, and the columns are only for Glue's console
// and Lake Formation.
func setGlueVersion(table *types.TableInput, version Version) {
	var columns []types.Column
	for _, field := range version.Metadata.CurrentSchema().Fields() {
		columns = append(columns, types.Column{
			Name: aws.String(field.Name),
			Type: aws.String(hiveType(field.Type)),
			Parameters: map[string]string{
				"iceberg.field.id":       strconv.Itoa(field.ID),
				"iceberg.field.optional": strconv.FormatBool(!field.Required),
				"iceberg.field.current":  "true",
			},
		})
	}
	if table.StorageDescriptor == nil {
		table.StorageDescriptor = &types.StorageDescriptor{}
	}
	table.StorageDescriptor.Location = aws.String(version.Metadata.Location())
	table.StorageDescriptor.Columns = columns
	table.Parameters[locationParameter] = version.Location
}

var hiveTypes = map[string]string{"long": "bigint", "time": "string", "uuid": "string", "timestamptz": "timestamp"}

func hiveType(kind spec.Type) string {
	if list, isList := kind.(*spec.ListType); isList {
		return "array<" + hiveType(list.Element) + ">"
	}
	return cmp.Or(hiveTypes[kind.String()], strings.ReplaceAll(kind.String(), " ", ""))
}
