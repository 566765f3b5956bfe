package subscription

// FreeStrayIndexes drops the row indexes that belong to no table of any subscription. They are left by a crash just
// after a table has gone, or by another server's command. It must come before any worker starts.
func (s *Storage) FreeStrayIndexes(all []*Subscription) {
	used := map[string]bool{}
	for _, sub := range all {
		for _, table := range sub.Tables {
			used[IndexName(sub.ID, table.Target)] = true
		}
	}
	for _, name := range s.Staging.IndexNames() {
		if !used[name] {
			s.Staging.DropIndex(name)
		}
	}
}
