package faults_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/guest"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

func enrolledGuest(ctx context.Context, name string) *guest.Guest {
	GinkgoHelper()
	_, secret := declareToken(ctx, name, 1)
	return guest.Enrolled(ctx, hub, name, secret)
}

func configKey(name string) *linkv1.ObjectKey {
	return &linkv1.ObjectKey{Kind: spokev1.RegistryConfigKind, Name: name}
}
