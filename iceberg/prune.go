package iceberg

import (
	"slices"

	"serac/iceberg/layout"
)

// Prune returns the data files whose partition and bounds leave room for a row that passes all filters.
func Prune(data []File, filters []layout.Filter) []File {
	data = slices.Clone(data)
	for _, filter := range filters {
		admits := filter.PartitionTest()
		data = slices.DeleteFunc(data, func(file File) bool { return !admits(file.partition) })
	}
	// Bounds are slower to decode than partitions, so they come second.
	for _, filter := range filters {
		data = slices.DeleteFunc(data, func(file File) bool { return !filter.Admits(file.Bounds(filter.Column)) })
	}
	return data
}

// DeletesFor returns the files of position deletes that share a partition with one of the data files, and whose
// bounds leave room for it.
func DeletesFor(data, deletes []File) []File {
	byPartition := map[string][]string{}
	for _, file := range data {
		byPartition[file.Partition()] = append(byPartition[file.Partition()], file.Location())
	}
	for _, locations := range byPartition {
		slices.Sort(locations)
	}
	return slices.DeleteFunc(slices.Clone(deletes), func(file File) bool {
		locations := byPartition[file.Partition()]
		if locations == nil {
			return true
		}
		low, high := file.Bounds(deleteColumns[0])
		from, _ := low.(string)
		to, bounded := high.(string)
		first, _ := slices.BinarySearch(locations, from)
		return first == len(locations) || bounded && locations[first] > to
	})
}
