package catalogdb

// ErrAway is the old name of ErrUnreachable.
var ErrAway = ErrUnreachable
