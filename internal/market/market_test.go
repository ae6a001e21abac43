package market_test

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/hubward/hubward/internal/market"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

func TestCut(t *testing.T) {
	const gi = 1 << 30
	roomy := market.Amounts{"cpu": 8000, "memory": 32 * gi, "pods": 200}
	for name, tc := range map[string]struct {
		offer         *linkv1.Offer
		request, want market.Amounts
	}{
		"with no partition, the request and its pods": {
			&linkv1.Offer{Available: roomy}, market.Amounts{"cpu": 250, "memory": 1}, market.Amounts{"cpu": 250, "memory": 1, "pods": 3},
		},
		"steps count from the minimum": {
			&linkv1.Offer{Available: roomy, PartitionMin: market.Amounts{"cpu": 300, "memory": gi}, PartitionStep: market.Amounts{"cpu": 500}},
			market.Amounts{"cpu": 801, "memory": 1}, market.Amounts{"cpu": 1300, "memory": gi, "pods": 13},
		},
		"a minimum holds for what was not asked for": {
			&linkv1.Offer{PartitionMin: market.Amounts{"example.com/gpu": 1}},
			market.Amounts{"cpu": 1000, "memory": gi}, market.Amounts{"cpu": 1000, "memory": gi, "example.com/gpu": 1},
		},
		"scarce pods and storage are shared out": {
			&linkv1.Offer{Available: market.Amounts{"cpu": 4000, "pods": 8, "ephemeral-storage": 4 * gi}},
			market.Amounts{"cpu": 1000, "memory": gi}, market.Amounts{"cpu": 1000, "memory": gi, "pods": 2, "ephemeral-storage": gi},
		},
		"pods that are asked for stand": {
			&linkv1.Offer{Available: roomy}, market.Amounts{"cpu": 1000, "memory": gi, "pods": 70}, market.Amounts{"cpu": 1000, "memory": gi, "pods": 70},
		},
	} {
		t.Run(name, func(t *testing.T) { NewWithT(t).Expect(market.Cut(tc.offer, tc.request)).To(Equal(tc.want)) })
	}
}

func TestAmountsReadAsTheyWereWritten(t *testing.T) {
	g := NewWithT(t)
	for _, tc := range [][2]string{{"cpu", "1500m"}, {"cpu", "2"}, {"memory", "512Mi"}, {"memory", "4G"}, {"pods", "1024"}, {"hugepages-2Mi", "0"}} {
		g.Expect(market.Format(tc[0], market.Amount(tc[0], resource.MustParse(tc[1])))).To(Equal(tc[1]))
	}
	g.Expect(market.Amount("cpu", resource.MustParse("1e30"))).To(BeEquivalentTo(market.MaxAmount))
	g.Expect(market.Amount("memory", resource.MustParse("-1"))).To(BeZero())
}

func TestPricesCompareAcrossPeriodsButNotCurrencies(t *testing.T) {
	g := NewWithT(t)
	price := func(amount, currency string, hours int64) *linkv1.Price {
		return &linkv1.Price{Amount: amount, Currency: currency, PeriodSeconds: hours * 3600}
	}
	g.Expect(market.Rate(price("0.03", "EUR", 1))).To(Equal(market.Rate(price("0.72", "EUR", 24))))
	g.Expect(market.Within(price("0.71", "EUR", 24), price("0.03", "EUR", 1))).To(BeTrue())
	g.Expect(market.Within(price("0.01", "USD", 1), price("0.03", "EUR", 1))).To(BeFalse())
	g.Expect(market.Within(nil, price("0.03", "EUR", 1))).To(BeTrue())
	g.Expect(market.Within(price("0.03", "EUR", 1), nil)).To(BeFalse())
	g.Expect(market.CheckPrice(price("NaN", "EUR", 1))).NotTo(Succeed())
}

func TestCredentialsOpenOnlyForTheirBuyerAndContract(t *testing.T) {
	g := NewWithT(t)
	key, err := market.KEM.GenerateKey()
	g.Expect(err).NotTo(HaveOccurred())
	other, err := market.KEM.GenerateKey()
	g.Expect(err).NotTo(HaveOccurred())
	sealed, err := market.Seal(&linkv1.Credentials{Token: "open sesame"}, key.PublicKey().Bytes(), "one")
	g.Expect(err).NotTo(HaveOccurred())

	g.Expect(string(sealed)).NotTo(ContainSubstring("sesame"))
	g.Expect(market.Open(sealed, key, "one")).To(HaveField("Token", "open sesame"))
	g.Expect(market.Open(sealed, other, "one")).Error().To(HaveOccurred())
	g.Expect(market.Open(sealed, key, "two")).Error().To(HaveOccurred())
}
