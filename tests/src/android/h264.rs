//! Just enough of an H.264 encoder to stand in for `screenrecord`: small keyframes of uncompressed macroblocks.

use retap_store::{Point, Size};

/// In macroblocks, each of which gets one colour.
const COLUMNS: u32 = 6;
const ROWS: u32 = 12;

#[derive(Default)]
struct Bits(Vec<bool>);

impl Bits {
    fn fixed(&mut self, width: u32, value: u32) -> &mut Self {
        self.0
            .extend((0..width).rev().map(|bit| value >> bit & 1 == 1));
        self
    }

    /// Exponential Golomb codes.
    fn numbers(&mut self, values: &[u32]) -> &mut Self {
        values.iter().fold(self, |bits, value| {
            bits.fixed((value + 1).ilog2() * 2 + 1, value + 1)
        })
    }

    fn aligned(&mut self) -> Vec<u8> {
        self.0.resize(self.0.len().next_multiple_of(8), false);
        self.0
            .drain(..)
            .as_slice()
            .chunks(8)
            .map(|bits| bits.iter().fold(0, |byte, &bit| byte << 1 | u8::from(bit)))
            .collect()
    }

    fn unit(header: u32) -> Self {
        let mut bits = Self::default();
        bits.fixed(32, 1).fixed(8, header);
        bits
    }
}

pub fn parameter_sets() -> Vec<u8> {
    let mut sequence = Bits::unit(0x67);
    sequence
        .fixed(24, 0x42_c0_1e)
        .numbers(&[0, 0, 2, 1])
        .fixed(1, 0)
        .numbers(&[COLUMNS - 1, ROWS - 1])
        .fixed(5, 0b11001);
    let mut picture = Bits::unit(0x68);
    picture
        .numbers(&[0, 0])
        .fixed(2, 0)
        .numbers(&[0, 0, 0])
        .fixed(3, 0)
        .numbers(&[0, 0, 0])
        .fixed(4, 0b0001);
    [sequence.aligned(), picture.aligned()].concat()
}

pub fn picture(number: u32, size: Size, colour_at: impl Fn(Point) -> [u8; 3]) -> Vec<u8> {
    const UNCOMPRESSED: u32 = 25;
    let (mut bits, mut bytes) = (Bits::unit(0x65), Vec::new());
    bits.numbers(&[0, 7, 0])
        .fixed(4, 0)
        .numbers(&[number % 2])
        .fixed(2, 0)
        .numbers(&[0]);
    for (row, column) in (0..ROWS).flat_map(|row| (0..COLUMNS).map(move |column| (row, column))) {
        let middle =
            |cell: u32, cells: u32, length: u32| ((cell * 2 + 1) * length / cells / 2) as i32;
        let [r, g, b] = colour_at(Point {
            x: middle(column, COLUMNS, size.width),
            y: middle(row, ROWS, size.height),
        })
        .map(i32::from);
        // No sample is zero, so none can be taken for a start code.
        let luma = (66 * r + 129 * g + 25 * b) / 256 + 16;
        let chroma = [
            (112 * b - 38 * r - 74 * g) / 256 + 128,
            (112 * r - 94 * g - 18 * b) / 256 + 128,
        ];
        bytes.extend(bits.numbers(&[UNCOMPRESSED]).aligned());
        bytes.extend(
            [
                &[luma as u8; 256][..],
                &[chroma[0] as u8; 64],
                &[chroma[1] as u8; 64],
            ]
            .concat(),
        );
    }
    bytes.push(0x80);
    bytes
}
