package costs

import "time"

// KeptMonths is how many whole months are kept, besides the present one.
const KeptMonths = 13

// MonthLayout is how a month is written. Months in this form sort as text.
const MonthLayout = "2006-01"

// MonthOf returns the calendar month of a time, in UTC.
func MonthOf(t time.Time) string { return t.UTC().Format(MonthLayout) }

// NextMonth returns when the month after t's begins.
func NextMonth(t time.Time) time.Time { return monthStart(t, 1) }

// Horizon returns when the oldest month that is kept began.
func Horizon(now time.Time) time.Time { return monthStart(now, -KeptMonths) }

func monthStart(t time.Time, later time.Month) time.Time {
	year, month, _ := t.UTC().Date()
	return time.Date(year, month+later, 1, 0, 0, 0, 0, time.UTC)
}
