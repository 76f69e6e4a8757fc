// Takes a kernel's type apart, for the assertions that src/device/cuda/compile/abi.rs appends.
#pragma once

template <class... Types>
struct TypeList {
    enum { LEN = sizeof...(Types) };
};

template <class Kernel>
struct ParametersOf;

template <class... Types>
struct ParametersOf<void(Types...)> {
    using List = TypeList<Types...>;
};

template <int INDEX, class List>
struct TypeAt;

template <class First, class... Rest>
struct TypeAt<0, TypeList<First, Rest...>> {
    using Type = First;
};

template <int INDEX, class First, class... Rest>
struct TypeAt<INDEX, TypeList<First, Rest...>> : TypeAt<INDEX - 1, TypeList<Rest...>> {};

// Naming this for anything but a pointer is an error.
template <class Pointer>
struct PointeeOf;

template <class Pointee>
struct PointeeOf<Pointee*> {
    using Type = Pointee;
};
