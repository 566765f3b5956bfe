package fake

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/replication/destination/destinationtest"
	"serac/replication/source"
	"serac/replication/source/sourcetest"
)

func committing(commit func(...Write)) func(...sourcetest.Write) {
	return func(writes ...sourcetest.Write) {
		var own []Write
		for _, w := range writes {
			deletes := w.Operation == source.Delete
			own = append(own, Write{Table: w.Table, ID: uint32(w.ID), N: uint32(w.N), Deletes: deletes})
		}
		commit(own...)
	}
}

func TestDatabaseConforms(t *testing.T) {
	sourcetest.Run(t, func(*testing.T) sourcetest.Driver {
		d := NewDatabase()
		return sourcetest.Driver{Source: d, CreateTable: d.Create, Commit: committing(d.Commit), AddColumn: d.AddColumn}
	})
}

func TestTopicConforms(t *testing.T) {
	sourcetest.Run(t, func(*testing.T) sourcetest.Driver {
		topic := NewTopic(1)
		return sourcetest.Driver{
			Source: topic, CreateTable: topic.Create, Commit: committing(topic.Publish), Partitioned: true,
		}
	})
}

func TestEachLinkToATopicInterleavesItInAnotherWay(t *testing.T) {
	topic := NewTopic(1)
	topic.Create("a")
	start := topic.Present()
	for id := range uint32(60) {
		topic.Publish(Set("a", id, 1))
	}
	origins := map[string]bool{}
	for range 5 {
		link, err := topic.Connect(t.Context(), start)
		require.NoError(t, err)
		require.NotImplements(t, (*source.Snapshotter)(nil), link)
		require.NotImplements(t, (*source.Rechecker)(nil), link)
		require.NotImplements(t, (*source.Feedback)(nil), link)
		for range 30 {
			link.(*topicLink).take()
		}
		origins[link.Origin(PositionOf(30))] = true
	}
	require.Greater(t, len(origins), 2)
}

func TestMemoryConforms(t *testing.T) {
	host := NewHost(t)
	destinationtest.Run(t, destinationtest.Driver{
		Destination: host.Memory,
		Catalog:     host.Storage.Records.DB,
		Create:      host.CreateInMemory,
		Latest:      host.Latest,
		Reshape:     host.Reshape,
	})
	require.Zero(t, host.Memory.OpenLoads.Load())
	require.Zero(t, host.Memory.OpenDrafts.Load())
	require.Zero(t, host.Memory.OpenCommits.Load())
	require.Zero(t, host.Memory.OpenMaintenance.Load())
}

func TestOnlyTestsImportThePackage(t *testing.T) {
	require.NoError(t, filepath.WalkDir("../..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
		require.NoError(t, err)
		for _, imported := range file.Imports {
			require.NotEqual(t, `"serac/replication/internal/fake"`, imported.Path.Value, path)
		}
		return nil
	}))
}
