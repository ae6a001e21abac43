package market

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// MaxDuration bounds a contract's duration and a price's period, as the CRDs do.
const MaxDuration = 87600 * time.Hour

var (
	decimal  = regexp.MustCompile(`^[0-9]{1,9}(\.[0-9]{1,9})?$`)
	currency = regexp.MustCompile(`^[A-Z]{3}$`)
)

// WirePrice returns a price as the wire carries it. Nil is free of charge.
func WirePrice(price *spokev1.Price) *linkv1.Price {
	if price == nil {
		return nil
	}
	return &linkv1.Price{Amount: price.Amount, Currency: price.Currency, PeriodSeconds: int64(price.Period.Seconds())}
}

// PriceOf is the inverse of WirePrice.
func PriceOf(price *linkv1.Price) *spokev1.Price {
	if price == nil {
		return nil
	}
	period := time.Duration(price.GetPeriodSeconds()) * time.Second
	return &spokev1.Price{Amount: price.GetAmount(), Currency: price.GetCurrency(), Period: metav1.Duration{Duration: period}}
}

// CheckPrice returns an error for a price that the CRDs would refuse.
func CheckPrice(price *linkv1.Price) error {
	if period := price.GetPeriodSeconds(); price != nil &&
		(!decimal.MatchString(price.GetAmount()) || !currency.MatchString(price.GetCurrency()) || period < 1 || period > int64(MaxDuration.Seconds())) {
		return errors.New("a price needs a decimal amount, a currency of three capitals, and a period")
	}
	return nil
}

// Rate returns billionths for each CPU and hour. They are whole, so that 0.03
// an hour equals 0.72 a day.
func Rate(price *linkv1.Price) float64 {
	amount, _ := strconv.ParseFloat(price.GetAmount(), 64) // No price is zero.
	return math.Round(amount * 1e9 * 3600 / float64(max(1, price.GetPeriodSeconds())))
}

// Within reports whether a price is known to be no more than limit.
func Within(price, limit *linkv1.Price) bool {
	rate := Rate(price)
	return rate == 0 || (price.GetCurrency() == limit.GetCurrency() && rate <= Rate(limit))
}

// DescribePrice returns a price for a message.
func DescribePrice(price *spokev1.Price) string {
	if price == nil {
		return "nothing"
	}
	return fmt.Sprintf("%s %s for each CPU and %s", price.Amount, price.Currency, price.Period.Duration)
}
