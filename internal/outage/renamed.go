package outage

// StartPatience is the old name of StartTimeout.
const StartPatience = StartTimeout
