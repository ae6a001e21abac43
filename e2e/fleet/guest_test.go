package fleet_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/hubward/hubward/e2e/guest"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

func enrolledGuest(ctx context.Context, name string) *guest.Guest {
	GinkgoHelper()
	token, err := hub.CreateToken(ctx, name, nil)
	Expect(err).NotTo(HaveOccurred())
	return guest.Enrolled(ctx, hub, name, token.Token)
}

func failing(name, message string) *linkv1.ObjectStatus {
	return &linkv1.ObjectStatus{
		Key: &linkv1.ObjectKey{Kind: "RegistryConfig", Name: name}, Hash: 1,
		State: linkv1.State_STATE_FAILED, Causes: []*linkv1.Cause{{Reason: "Scripted", Message: message}},
	}
}
