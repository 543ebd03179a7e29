// Floats with 64 bits of mantissa, made of integers. The excess cancels, and WGSL has no portable f64.

// (high 2^32 + low) 2^exponent. The top bit of `high` is set, unless the number is 0.
struct Wide {
    high: u32,
    low: u32,
    exponent: i32,
    negative: bool,
}

fn normalised(number: Wide) -> Wide {
    var x = number;
    if x.high == 0 {
        x = Wide(x.low, 0, x.exponent - 32, x.negative);
    }
    if x.high == 0 {
        return Wide();
    }
    let shift = countLeadingZeros(x.high);
    let high = (x.high << shift) | ((x.low >> 1) >> (31 - shift));
    return Wide(high, x.low << shift, x.exponent - i32(shift), x.negative);
}

fn from_integer(value: i32, exponent: i32) -> Wide {
    return normalised(Wide(0, u32(abs(value)), exponent, value < 0));
}

// From the low and the high word of a normal, positive f64.
fn from_f64(words: vec2u) -> Wide {
    return normalised(Wide((words.y & 0xfffff) | 0x100000, words.x, i32(words.y >> 20) - 1075, false));
}

fn is_positive(x: Wide) -> bool {
    return x.high != 0 && !x.negative;
}

fn positive_part(x: Wide) -> Wide {
    if is_positive(x) {
        return x;
    }
    return Wide();
}

// The mantissa at a higher exponent, low word first.
fn aligned(x: Wide, exponent: i32) -> vec2u {
    let shift = u32(exponent - x.exponent);
    if shift >= 64 {
        return vec2(0);
    } else if shift >= 32 {
        return vec2(x.high >> (shift - 32), 0);
    }
    return vec2((x.low >> shift) | (x.high << (32 - shift)), x.high >> shift);
}

fn add(x: Wide, y: Wide) -> Wide {
    if x.high == 0 {
        return y;
    } else if y.high == 0 {
        return x;
    }
    // One bit is kept free for the carry.
    let exponent = max(x.exponent, y.exponent) + 1;
    let a = aligned(x, exponent);
    let b = aligned(y, exponent);
    if x.negative == y.negative {
        return normalised(Wide(a.y + b.y + u32(a.x + b.x < a.x), a.x + b.x, exponent, x.negative));
    }
    let swapped = a.y < b.y || (a.y == b.y && a.x < b.x);
    let larger = select(a, b, swapped);
    let smaller = select(b, a, swapped);
    let high = larger.y - smaller.y - u32(larger.x < smaller.x);
    return normalised(Wide(high, larger.x - smaller.x, exponent, x.negative != swapped));
}

fn subtract(x: Wide, y: Wide) -> Wide {
    return add(x, Wide(y.high, y.low, y.exponent, !y.negative));
}

fn high_product(a: u32, b: u32) -> u32 {
    let middle = (a >> 16) * (b & 0xffff) + (((a & 0xffff) * (b & 0xffff)) >> 16);
    let other = (a & 0xffff) * (b >> 16) + (middle & 0xffff);
    return (a >> 16) * (b >> 16) + (middle >> 16) + (other >> 16);
}

fn multiply(x: Wide, y: Wide) -> Wide {
    let first = x.high * y.high;
    let second = first + high_product(x.high, y.low);
    let low = second + high_product(x.low, y.high);
    let high = high_product(x.high, y.high) + u32(second < first) + u32(low < second);
    return normalised(Wide(high, low, x.exponent + y.exponent + 64, x.negative != y.negative));
}

// Rounded here, since a conversion may round either way.
fn leading_bits(x: Wide) -> f32 {
    let size = f32(((x.high >> 7) + 1) >> 1);
    return select(size, -size, x.negative);
}

// A value beyond 2^±120 is refused by the host, or is as good as 0.
fn narrow(x: Wide) -> f32 {
    return ldexp(leading_bits(x) * 0x1p-24f, clamp(x.exponent + 64, -120, 120));
}

// 0 if the divisor is.
fn ratio(x: Wide, y: Wide) -> f32 {
    if y.high == 0 {
        return 0.0;
    }
    return ldexp(leading_bits(x) / leading_bits(y), clamp(x.exponent - y.exponent, -120, 120));
}
