package main

import (
	"context"
	"fmt"
	"os"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	ctrl "sigs.k8s.io/controller-runtime"
	hub "sigs.k8s.io/controller-runtime/pkg/conversion"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
	"sigs.k8s.io/controller-runtime/pkg/webhook/conversion"
)

// ItemV2 calls the revision a serial.
type ItemV2 struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              struct {
		Serial  int64   `json:"serial"`
		Entries []Entry `json:"entries,omitempty"`
	} `json:"spec"`
	Status ItemStatus `json:"status,omitempty"`
}

func (in *ItemV2) DeepCopyObject() runtime.Object {
	out := *in
	return &out
}

func (*Item) Hub() {}

func (in *ItemV2) ConvertTo(to hub.Hub) error {
	out := to.(*Item)
	out.ObjectMeta, out.Status = in.ObjectMeta, in.Status
	out.Spec = ItemSpec{Revision: in.Spec.Serial, Entries: in.Spec.Entries}
	return nil
}

func (out *ItemV2) ConvertFrom(from hub.Hub) error {
	in := from.(*Item)
	out.ObjectMeta, out.Status = in.ObjectMeta, in.Status
	out.Spec.Serial, out.Spec.Entries = in.Spec.Revision, in.Spec.Entries
	return nil
}

type admitter struct{}

func (admitter) Default(_ context.Context, item *Item) error {
	metav1.SetMetaDataLabel(&item.ObjectMeta, "tier", "standard")
	return nil
}

func (admitter) ValidateCreate(_ context.Context, item *Item) (admission.Warnings, error) {
	for index, entry := range item.Spec.Entries {
		if entry.Weight < 0 {
			return nil, fmt.Errorf("spec.entries[%d].weight is negative", index)
		}
	}
	return nil, nil
}

func (a admitter) ValidateUpdate(ctx context.Context, _, item *Item) (admission.Warnings, error) {
	return a.ValidateCreate(ctx, item)
}

func (admitter) ValidateDelete(context.Context, *Item) (admission.Warnings, error) { return nil, nil }

func serveWebhooks() error {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(schema.GroupVersion{Group: "bench.kubewright.dev", Version: "v1"}, &Item{})
	scheme.AddKnownTypeWithName(schema.GroupVersionKind{Group: "bench.kubewright.dev", Version: "v2", Kind: "Item"}, &ItemV2{})
	port, err := strconv.Atoi(os.Getenv("KUBEWRIGHT_WEBHOOK_PORT"))
	if err != nil {
		return err
	}
	server := webhook.NewServer(webhook.Options{Host: "127.0.0.1", Port: port, CertDir: os.Getenv("BENCH_CERTIFICATES")})
	server.Register("/mutate/item", admission.WithDefaulter[*Item](scheme, admitter{}))
	server.Register("/validate/item", admission.WithValidator[*Item](scheme, admitter{}))
	server.Register("/convert/items.bench.kubewright.dev", conversion.NewWebhookHandler(scheme, conversion.NewRegistry()))
	return server.Start(ctrl.SetupSignalHandler())
}
