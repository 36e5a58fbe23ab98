package main

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

type Entry struct {
	Name   string `json:"name"`
	Value  string `json:"value"`
	Weight int64  `json:"weight"`
}

type ItemSpec struct {
	Revision int64   `json:"revision"`
	Entries  []Entry `json:"entries,omitempty"`
}

type ItemStatus struct {
	Stamp    string `json:"stamp,omitempty"`
	Revision int64  `json:"revision,omitempty"`
}

type Item struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              ItemSpec   `json:"spec"`
	Status            ItemStatus `json:"status,omitempty"`
}

type ItemList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Item `json:"items"`
}

func (in *Item) DeepCopyObject() runtime.Object {
	out := *in
	in.ObjectMeta.DeepCopyInto(&out.ObjectMeta)
	out.Spec.Entries = slices.Clone(in.Spec.Entries)
	return &out
}

func (in *ItemList) DeepCopyObject() runtime.Object {
	out := *in
	in.ListMeta.DeepCopyInto(&out.ListMeta)
	out.Items = make([]Item, len(in.Items))
	for i := range in.Items {
		out.Items[i] = *in.Items[i].DeepCopyObject().(*Item)
	}
	return &out
}
